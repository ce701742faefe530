"""Point layouts, ROS messages as bytes, bags, cloud files and pictures."""
