"""Errors, causes, seeds and progress, which every layer uses."""
