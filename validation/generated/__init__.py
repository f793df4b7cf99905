"""Planted kinds drawn from a seed, so that a rule can be tried on kinds that had no part in shaping it."""
