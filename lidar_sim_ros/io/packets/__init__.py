"""Sensors' UDP packets."""
