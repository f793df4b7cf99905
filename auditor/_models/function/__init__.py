"""A model that is only a function from texts to numbers."""
