"""Training and evaluation. These need torch, which the `train` extra installs."""
