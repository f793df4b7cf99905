"""The user's own module, and the loader that builds it."""
