"""Labelled data sets: many scans, many workers."""
