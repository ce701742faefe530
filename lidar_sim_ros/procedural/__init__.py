"""Streets that are generated from a seed.

There are two plans: `street`, the built-in loop, and `random_street`, for data sets. A plan lays out the
roads and says what goes where. Both take their models from `models.kit`, stand them up with `placement`,
and move them with `traffic`.

Published figures and stored data sets depend on what each seed gives. That includes the order in which
random numbers are drawn, so a new feature draws from a generator of its own.
"""
