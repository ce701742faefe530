"""Input and output: recordings, bags, ROS messages as bytes, packets, pictures and cloud files."""
