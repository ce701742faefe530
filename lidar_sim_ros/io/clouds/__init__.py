"""Point layouts, and cloud files in both directions."""
