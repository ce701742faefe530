"""The world, the clock, robots and their sensors: the one sweep loop and the one chain of stages."""
