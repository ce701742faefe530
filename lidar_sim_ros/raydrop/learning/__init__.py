"""Training, pivotal tuning and evaluation. These need torch, which the `train` extra installs."""
