"""The tasks: which number is explained, and how well the model does."""
