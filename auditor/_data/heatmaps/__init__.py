"""Heatmaps that the user made elsewhere."""

from auditor._data.heatmaps.heatmaps import Heatmaps, Supplied, sha256_of_all
from auditor._data.heatmaps.matching import with_heatmaps
from auditor._data.heatmaps.reading import read_heatmaps

__all__ = ["Heatmaps", "Supplied", "read_heatmaps", "sha256_of_all", "with_heatmaps"]
