"""A user's own time series module: how it is run, and what is found inside it."""
