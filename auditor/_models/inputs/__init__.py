"""The kinds of input: what a unit is, and how one is hidden."""
