"""Generated rankers and time series models, whose truth follows from how they are built."""
