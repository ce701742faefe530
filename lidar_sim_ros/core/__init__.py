"""What every other package shares: the Scan, poses, labels, settings and errors."""
