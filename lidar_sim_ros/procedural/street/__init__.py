"""The built-in street: a loop round a city block. Its roads are fixed, and a seed draws the rest."""
