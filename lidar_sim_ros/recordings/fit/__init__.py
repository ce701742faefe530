"""`lidar-sim fit`: a sensor file from a few scans."""
