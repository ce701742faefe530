"""ROS messages as bytes, for bags and nodes alike."""
