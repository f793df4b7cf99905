"""Renderings of a report. They read only the `Report`, never a model."""
