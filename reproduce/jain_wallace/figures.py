"""The paper's three kinds of figure, with one panel for each data set."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import log
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from auditor import Report
from reproduce.jain_wallace.runs import Result

_COLOURS = {"bilstm": "#0072B2", "cnn": "#E69F00", "average": "#009E73"}  # distinct to the colour-blind too
_WEIGHT_BINS = np.linspace(0, 1, 5)
_FEWEST_FOR_A_MEDIAN = 5
_OVER_THE_EDGE: dict[str, Any] = {"clip_on": False, "in_layout": False}  # many values lie on a limit


@dataclass(frozen=True)
class _Strip:
    """One row of panels."""

    check: str
    measure: str
    x_label: str
    y_label: str
    limits: tuple[float, float]


def measured(report: Report, check: str, measure: str) -> dict[int, float]:
    """The attention's value for each record where it is defined."""
    wanted = (check, "attention", measure)
    rows = (row for row in report.measurements.to_pylist() if (row["check"], row["method"], row["measure"]) == wanted)
    return {row["row"]: row["value"] for row in rows if row["value"] is not None}


def largest_weights(report: Report) -> dict[int, float]:
    largest = report.attributions.group_by(["method", "row"]).aggregate([("score", "max")]).to_pylist()
    return {row["row"]: row["score_max"] for row in largest if row["method"] == "attention"}


def draw_figures(results: Sequence[Result], folder: Path) -> Iterator[Path]:
    audited = [result for result in results if result.report]
    taus = [_Strip("agreement", name, name, "share of examples", (-1, 1)) for name in ("tau_gradient", "tau_loo")]
    permutation = _Strip("permutation", "tvd", "largest attention weight", "median TVD over shuffles", (0, 1))
    adversarial = _Strip("adversarial", "jsd", "largest attention weight", "adversarial JSD", (0, log(2)))
    for name, strips, draw in (
        ("tau", taus, _histogram),
        ("permutation", [permutation], _against_largest_weight),
        ("adversarial", [adversarial], _against_largest_weight),
    ):
        if audited:
            _figure(audited, strips, draw).savefig(folder / f"{name}.png", dpi=90)
            yield folder / f"{name}.png"


def _figure(results: list[Result], strips: list[_Strip], draw: Callable[[Axes, Report, str, _Strip], None]) -> Figure:
    names = list(dict.fromkeys(result.name for result in results))
    figure = Figure(figsize=(1 + 2.4 * len(names), 0.6 + 2.3 * len(strips)), layout="constrained")
    grid = figure.subplots(len(strips), len(names), sharey="row", squeeze=False)
    for strip, panels in zip(strips, grid, strict=True):
        panels[0].set_ylabel(strip.y_label)
        for name, panel in zip(names, panels, strict=True):
            panel.set(title=name if strip is strips[0] else "", xlabel=strip.x_label)
            panel.spines[["top", "right"]].set_visible(False)
            for result in results:
                if result.name == name:
                    draw(panel, result.report_of(strip.check), result.model, strip)
    models = dict.fromkeys(result.model for result in results)
    keys = [grid[0][0].plot([], [], color=_COLOURS[model], label=model)[0] for model in models]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def _histogram(panel: Axes, report: Report, model: str, strip: _Strip) -> None:
    counts, edges = np.histogram(list(measured(report, strip.check, strip.measure).values()), 20, strip.limits)
    panel.stairs(counts / max(1, counts.sum()), edges, color=_COLOURS[model], linewidth=1.5)
    panel.set_xlim(strip.limits)


def _against_largest_weight(panel: Axes, report: Report, model: str, strip: _Strip) -> None:
    """A dot for each example, and a line through the medians of four ranges of the weight."""
    values, largest = measured(report, strip.check, strip.measure), largest_weights(report)
    xs, ys = np.array([largest[row] for row in values]), np.array(list(values.values()))
    panel.scatter(xs, ys, s=5, alpha=0.35, color=_COLOURS[model], linewidths=0, **_OVER_THE_EDGE)
    ranges = np.digitize(xs, _WEIGHT_BINS[1:-1])
    filled = [ranges == number for number in np.unique(ranges) if (ranges == number).sum() >= _FEWEST_FOR_A_MEDIAN]
    medians = [[np.median(axis[inside]) for inside in filled] for axis in (xs, ys)]
    panel.plot(*medians, "o-", color=_COLOURS[model], markeredgecolor="white", **_OVER_THE_EDGE)
    panel.set(xlim=(0, 1), ylim=strip.limits)
