"""The built-in street and the random streets."""
