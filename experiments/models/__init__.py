"""How the shipped models and the presets' responses are made, and what the GAN adds."""
