"""Fits the heatmaps that a user supplied to the model, once that is loaded."""
