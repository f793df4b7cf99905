"""A report's curves, one by one and averaged over the examples."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from auditor._results.results import Results

Point = tuple[float, float]
Profile = tuple[np.ndarray, np.ndarray]  # places from 0 to 1, and heights


def curves(results: Results, check: str, method: str, name: str) -> dict[int, list[Point]]:
    """Each example's points, by its row."""
    own, found = _named(results.curves.filter(pc.field("check") == check), method, name), defaultdict(list)
    for row, x, y in zip(*(own[column].to_pylist() for column in ("row", "x", "y")), strict=True):
        found[row].append((x, y))
    return dict(found)


def mean_erasure(results: Results, method: str, name: str, percents: Sequence[int]) -> list[float]:
    """The mean effect at each percent. A short input has one point for several percents: the next at or above."""
    per_example = []
    for points in curves(results, "erasure", method, name).values():
        shares, effects = np.array(sorted(points)).T
        nearest = np.searchsorted(shares, np.array(percents) / 100 - 1e-9).clip(max=len(shares) - 1)
        per_example.append(effects[nearest])
    return np.mean(per_example, axis=0).tolist() if per_example else []


def mean_profiles(results: Results) -> dict[str, dict[str, Profile]]:
    """Where the weight lies along the input, by method: that of its attention, and that of the evidence."""
    points = results.curves.filter(pc.field("check") == "position")
    means = points.group_by(["method", "series", "x"], use_threads=False).aggregate([("y", "mean")]).sort_by("x")
    found: dict[str, dict[str, Profile]] = {}
    for method in points["method"].unique().to_pylist():
        for name in ("attention", "evidence"):
            own = _named(means, method, name)
            found.setdefault(method, {})[name] = own["x"].to_numpy(), own["y_mean"].to_numpy()
    return found


def _named(points: pa.Table, method: str, name: str) -> pa.Table:
    return points.filter((pc.field("method") == method) & (pc.field("series") == name))
