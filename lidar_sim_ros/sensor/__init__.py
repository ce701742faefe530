"""Beam tables, timing, optics and presets."""
