"""Streets for data sets: each seed gives another road, with its own bends, slopes, verges and traffic."""
