"""The ROS 2 nodes: parameters, topics and TF. No other part of the package imports ROS."""
