"""What is learned from real recordings: a sensor file, and how far simulated scans are from them."""
