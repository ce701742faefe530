"""Learned ray-drop: the GAN, its inversion, its training and the shipped model."""
