"""The geometry of the charts. templates/charts.html draws it."""

from dataclasses import dataclass
from functools import singledispatch
from math import ceil, floor, log10
from textwrap import wrap
from typing import Any

import numpy as np

from auditor._render.formats.html.labels import Box, placed
from auditor._render.sections.blocks import Chart, Curves, HeadMap, Histogram, Intervals, Scale, Tradeoff, Tradeoffs
from auditor._render.sections.measures import Described

Drawing = dict[str, Any]
_WIDTH, _HEIGHT = 360, 256
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 346, 58, 214
_FIGURES = 34  # room for a column of them
_BINS = 20
_LONGEST_NAME, _LONGEST_TITLE = 24, 44


@dataclass(frozen=True)
class Axis:
    least: float
    most: float
    start: float  # in the drawing
    end: float
    label: str = ""
    unit: str = ""

    @classmethod
    def of(cls, scale: Scale, start: float, end: float) -> "Axis":
        least, most = scale.least, scale.most
        if not scale.exact:
            step = _step(most - least)
            least, most = floor(least / step) * step, ceil(most / step) * step
        return cls(least, most, start, end, scale.label, scale.unit)

    def at(self, value: float) -> float:
        return float(self.start + (value - self.least) / (self.most - self.least) * (self.end - self.start))

    @property
    def ticks(self) -> list[tuple[float, str]]:
        step = _step(self.most - self.least)
        counts = range(ceil(self.least / step - 1e-9), floor(self.most / step + 1e-9) + 1)
        return [(self.at(count * step), f"{count * step:g}{self.unit}".replace("-", "−")) for count in counts]


class LogAxis(Axis):
    def at(self, value: float) -> float:
        return self.start + log10(value / self.least) / log10(self.most / self.least) * (self.end - self.start)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        factors = (1, 2, 5) if self.most <= 1000 else (1,)
        values = (factor * 10**power for power in range(ceil(log10(self.most)) + 1) for factor in factors)
        return [(self.at(value), f"{value:,}") for value in values if value <= self.most]


def _step(span: float) -> float:
    power = 10.0 ** floor(log10(span / 5))
    return next(power * factor for factor in (1, 2, 5, 10) if span / (power * factor) <= 5.001)


def bar(row: Described) -> dict[str, float | None] | None:
    """Places along the measure's whole range, in percent."""
    result = row.result
    if row.bounds is None or result.value is None:
        return None
    axis = Axis(*row.bounds, 0, 100)
    figures = {"value": result.value, "low": result.low, "high": result.high, "threshold": result.threshold}
    return {name: None if at is None else min(100.0, max(0.0, axis.at(at))) for name, at in figures.items()}


@singledispatch
def drawn(chart: Chart) -> Drawing:
    raise TypeError(f"no drawing for {type(chart).__name__}")


def _plot(title: str, x: Axis, y: Axis, lines: list[Drawing]) -> Drawing:
    return {"kind": "plot", "title": title, "width": _WIDTH, "height": _HEIGHT, "x": x, "y": y, "lines": lines}


@drawn.register
def _curves(chart: Curves) -> Drawing:
    x, y = Axis.of(chart.across, _LEFT, _RIGHT), Axis.of(chart.up, _BOTTOM, _TOP)
    lines: list[Drawing] = [
        {
            "name": curve.name,
            "style": curve.role,
            "dots": curve.dots,
            "points": [(x.at(at), y.at(value)) for at, value in curve.points],
            "radii": [1.5 + 5 * (count / max(curve.counts)) ** 0.5 for count in curve.counts],
        }
        for curve in chart.curves
    ]
    return _plot(chart.title, x, y, lines)


@drawn.register
def _histogram(chart: Histogram) -> Drawing:
    x = Axis.of(chart.across, _LEFT, _RIGHT)
    edges = np.linspace(x.least, x.most, _BINS + 1)
    shares = {
        name: 100 * np.histogram(np.clip(values, x.least, x.most), edges)[0] / len(values)
        for name, values in chart.samples.items()
    }
    y = Axis.of(Scale.around([max(share) for share in shares.values()], "Share of examples", "%"), _BOTTOM, _TOP)
    lines = []
    for style, (name, heights) in zip(("first area", "second", "yardstick"), shares.items(), strict=False):
        outline = zip(np.repeat(edges, 2), [0, *np.repeat(heights, 2), 0], strict=True)
        points = [(x.at(edge), y.at(height)) for edge, height in outline]
        lines.append({"name": name, "style": style, "dots": False, "points": points})
    return _plot(chart.title, x, y, lines)


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}"


@drawn.register
def _tradeoffs(chart: Tradeoffs) -> Drawing:
    width, bottom = _WIDTH + 60, _BOTTOM + 60
    most = 1.5 * max(7, *(point.passes for point in chart.points))
    x = LogAxis(0.8, most, _LEFT, width - 14, "Passes for one input, on a log scale")
    y = Axis.of(chart.up, bottom, _TOP + 8)

    def across(point: Tradeoff) -> float:
        """Methods of one cost stand side by side, so that each interval can be seen."""
        alike = [each.method for each in chart.points if each.passes == point.passes]
        return x.at(point.passes) - min(5, 20 / len(alike)) * alike.index(point.method)

    spots = [(_shortened(each.method), across(each), y.at(each.gain.value or 0)) for each in chart.points]
    marks = [Box(at - 5, up - 5, at + 5, up + 5) for _, at, up in spots] + [
        Box(at - 2, y.at(each.gain.high), at + 2, y.at(each.gain.low))
        for each, (_, at, _) in zip(chart.points, spots, strict=True)
        if each.gain.low is not None and each.gain.high is not None
    ]
    labels = placed(spots, marks, Box(_LEFT, y.end - 2, width - 2, bottom))
    points = [
        each._asdict() | {"name": name, "x": at, "y": up, "label": label}
        for each, (name, at, up), label in zip(chart.points, spots, labels, strict=True)
    ]
    budget = x.at(chart.budget) if chart.budget and chart.budget <= most else None
    shape = {"kind": "tradeoffs", "width": width, "height": bottom + 42}
    return _plot(chart.title, x, y, []) | shape | {"points": points, "budget": budget}


@drawn.register
def _intervals(chart: Intervals) -> Drawing:
    """A line for each named result; one that is None stays empty."""
    names = [_shortened(name) for name, _ in chart.lines]
    titles = wrap(chart.title, _LONGEST_TITLE)
    top, pitch = 20 + 16 * len(titles), 20
    bottom = top + pitch * len(names)
    x = Axis.of(chart.across, max(_LEFT, 20 + 6.2 * max(map(len, names))), _RIGHT - _FIGURES)
    lines = [
        {"name": name, "full_name": full_name, "y": top + pitch * (number + 0.5), "row": result}
        for number, (name, (full_name, result)) in enumerate(zip(names, chart.lines, strict=True))
    ]
    shape = {"width": _WIDTH, "height": bottom + 42, "top": top, "bottom": bottom, "titles": titles}
    return {"kind": "intervals", "title": chart.title, "x": x, "lines": lines} | shape


@drawn.register
def _head_map(chart: HeadMap) -> Drawing:
    """Layers down and heads across. Values on the two sides of the middle take two hues."""
    heads, column, middle = chart.heads, chart.column, chart.middle
    values = [row[column] for row in heads if row[column] is not None]
    zero, reach = (0.0, max(values) or 1.0) if middle is None else (middle, middle)
    left, top, wide, high = 80, 58, 46, 26
    layers, across = (max(row[name] for row in heads) for name in ("layer", "head"))
    cells = [
        {"x": left + wide * (row["head"] - 1), "y": top + high * (row["layer"] - 1), "row": row}
        | {"value": row[column], "best": row["method"] == chart.best}
        | {"level": round(100 * (row[column] - zero) / reach) if row[column] is not None else 0}
        for row in heads
    ]
    levels = (0, 25, 50, 75, 100) if middle is None else (-100, -50, 0, 50, 100)
    return {
        "kind": "map",
        "title": chart.title,
        "width": max(_WIDTH + 40, left + wide * across + 14),
        "height": top + high * layers + 50,
        "cell": (wide, high),
        "cells": cells,
        "digits": 3 if 0 < max(values) < 0.1 else 2,
        "key": [(level, zero + reach * level / 100) for level in levels],
    }
