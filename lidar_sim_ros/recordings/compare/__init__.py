"""`lidar-sim compare`: what tells two recordings apart."""
