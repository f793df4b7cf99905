"""The types that methods, checks and models share, and the probe through which they meet."""
