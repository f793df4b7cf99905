"""The geometry of the charts. templates/charts.html draws it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any, NamedTuple

import numpy as np

from auditor._render.interim import Row

Chart = dict[str, Any]
_WIDTH, _HEIGHT = 360, 256
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 346, 58, 214
_BINS = 20
_LONGEST_NAME = 24


@dataclass(frozen=True)
class Axis:
    least: float
    most: float
    start: float  # in the drawing
    end: float
    label: str = ""
    unit: str = ""

    def at(self, value: float) -> float:
        return float(self.start + (value - self.least) / (self.most - self.least) * (self.end - self.start))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        step = _step(self.most - self.least)
        counts = range(ceil(self.least / step - 1e-9), floor(self.most / step + 1e-9) + 1)
        return [(self.at(count * step), f"{count * step:g}{self.unit}".replace("-", "−")) for count in counts]


class Scale(NamedTuple):
    least: float
    most: float
    label: str
    unit: str = ""


def _step(span: float) -> float:
    power = 10.0 ** floor(log10(span / 5))
    return next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 5.001)


def covering(values: Sequence[float], least_span: float = 0.01) -> tuple[float, float]:
    """Round limits around the values and zero."""
    least, most = min([0.0, *values]), max([0.0, *values])
    most = max(most, least + least_span)
    step = _step(most - least)
    return floor(least / step) * step, ceil(most / step) * step


def _plot(title: str, x: Axis, y: Axis, series: list[dict[str, Any]]) -> Chart:
    return {"kind": "plot", "title": title, "width": _WIDTH, "height": _HEIGHT, "x": x, "y": y, "series": series}


def curves(
    title: str,
    percents: Sequence[float],
    by_name: Mapping[str, Sequence[float]],
    limits: tuple[float, float],
    labels: tuple[str, str],
) -> Chart:
    """The last line is the yardstick."""
    named = {name: list(zip(percents, values, strict=True)) for name, values in by_name.items()}
    across, up = Scale(0, max(percents), labels[0], "%"), Scale(*limits, labels[1])
    chart = lines(title, named, across, up, ("first", "yardstick"))
    return chart | {"series": [series | {"dots": True} for series in chart["series"]]}


def lines(
    title: str, named: Mapping[str, Sequence[tuple[float, float]]], across: Scale, up: Scale, styles: Sequence[str]
) -> Chart:
    x, y = Axis(*across[:2], _LEFT, _RIGHT, *across[2:]), Axis(*up[:2], _BOTTOM, _TOP, *up[2:])
    series = [
        {"name": name, "style": style, "dots": False, "points": [(x.at(at), y.at(value)) for at, value in points]}
        for style, (name, points) in zip(styles, named.items(), strict=True)
    ]
    return _plot(title, x, y, series)


def histogram(title: str, samples: Mapping[str, Sequence[float]], bounds: tuple[float, float], label: str) -> Chart:
    edges = np.linspace(*bounds, _BINS + 1)
    shares = {
        name: 100 * np.histogram(np.clip(values, *bounds), edges)[0] / len(values) for name, values in samples.items()
    }
    x = Axis(*bounds, _LEFT, _RIGHT, label)
    y = Axis(*covering([max(share) for share in shares.values()]), _BOTTOM, _TOP, "Share of examples", "%")
    series = []
    for style, (name, heights) in zip(("first area", "second", "yardstick"), shares.items(), strict=False):
        outline = zip(np.repeat(edges, 2), [0, *np.repeat(heights, 2), 0], strict=True)
        points = [(x.at(edge), y.at(height)) for edge, height in outline]
        series.append({"name": name, "style": style, "dots": False, "points": points})
    return _plot(title, x, y, series)


def intervals(title: str, rows: Sequence[tuple[str, Row | None]], bounds: tuple[float, float], label: str) -> Chart:
    """A line for each named summary row; one that is None or has no value stays empty."""
    names = [name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}" for name, _ in rows]
    top, pitch = 36, 20
    bottom = top + pitch * len(rows)
    x = Axis(*bounds, max(_LEFT, 20 + 6.2 * max(map(len, names))), _RIGHT, label)
    drawn = [
        {"name": name, "full_name": full_name, "y": top + pitch * (number + 0.5), "row": row}
        for number, (name, (full_name, row)) in enumerate(zip(names, rows, strict=True))
    ]
    shape = {"width": _WIDTH, "height": bottom + 42, "top": top, "bottom": bottom}
    return {"kind": "intervals", "title": title, "x": x, "lines": drawn} | shape


def head_map(title: str, heads: Sequence[Row], column: str, best: str | None, middle: float | None = None) -> Chart:
    """Layers down and heads across. With `middle`, values on its two sides take two hues."""
    values = [row[column] for row in heads if row[column] is not None]
    zero, reach = (0.0, max(values) or 1.0) if middle is None else (middle, middle)
    left, top, wide, high = 60, 58, 46, 26
    layers, across = (max(row[name] for row in heads) for name in ("layer", "head"))
    cells = [
        {"x": left + wide * (row["head"] - 1), "y": top + high * (row["layer"] - 1), "row": row}
        | {"value": row[column], "best": row["method"] == best}
        | {"level": round(100 * (row[column] - zero) / reach) if row[column] is not None else 0}
        for row in heads
    ]
    levels = (0, 25, 50, 75, 100) if middle is None else (-100, -50, 0, 50, 100)
    return {
        "kind": "map",
        "title": title,
        "width": max(_WIDTH + 40, left + wide * across + 14),
        "height": top + high * layers + 50,
        "cell": (wide, high),
        "cells": cells,
        "digits": 3 if 0 < max(values) < 0.1 else 2,
        "key": [(level, zero + reach * level / 100) for level in levels],
    }
