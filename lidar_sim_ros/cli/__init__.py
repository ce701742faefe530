"""`lidar-sim`, one file a command."""
