"""Draws examples, and runs methods and checks on them until the verdict is decided."""
