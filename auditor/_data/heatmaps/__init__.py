"""Heatmaps that the user made elsewhere."""

from auditor._data.heatmaps.matching import with_heatmaps
from auditor._data.heatmaps.reading import Heatmaps, read_heatmaps

__all__ = ["Heatmaps", "read_heatmaps", "with_heatmaps"]
