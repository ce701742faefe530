"""Reads whatever people record clouds in, for every command, and writes changed copies of it."""
