"""Vendors' calibration files, as the keys of a sensor file."""
