"""The physical stage: link budget, weather, detection and noise (Huang et al. 2023)."""
