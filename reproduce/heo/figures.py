"""Wrong answers against "I don't know"."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from reproduce.seeds import Runs

_COLOURS = ("#000000", "#E69F00", "#009E73", "#0072B2", "#CC79A7")  # distinct to the colour-blind too
_PANELS = {"error_rate": "Wrong answers, % of all cases", "false_negatives": "False negatives, % of all positives"}


def draw_abstention(runs: Runs, folder: Path) -> Path:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for panel, (series, label) in zip(figure.subplots(1, 2), _PANELS.items(), strict=True):
        for colour, (model, own) in zip(_COLOURS, runs.items(), strict=False):
            at_coverage = defaultdict(list)
            for point in (point for run in own for point in run.report.curves.to_pylist()):
                if (point["check"], point["series"]) == ("abstention", series):
                    at_coverage[point["x"]].append(point["y"] * (point["x"] if series == "error_rate" else 1))
            shares = [100 * (1 - coverage) for coverage in at_coverage]
            panel.plot(shares, [100 * np.mean(values) for values in at_coverage.values()], color=colour, label=model)
        panel.set(xlabel='"I don\'t know", % of all cases', ylabel=label)
    figure.axes[0].legend(frameon=False)
    figure.savefig(path := folder / "abstention.png", dpi=90)
    return path
