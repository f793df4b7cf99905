"""The public `Report`: save, load, judge again, show."""
