"""What several test modules share: oracles, sample files and harnesses."""
