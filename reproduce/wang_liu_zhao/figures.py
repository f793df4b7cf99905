"""The position profiles, with a panel for each model."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from reproduce.seeds import Runs
from reproduce.wang_liu_zhao.tables import profiles_of

_ACROSS = 4
_LINES = {"attention": ("#0072B2", "-"), "evidence": ("#D55E00", "--")}


def draw_profiles(runs: Runs, folder: Path) -> list[Path]:
    profiles = {series: profiles_of(runs, series) for series in _LINES}
    if not (models := list(profiles["attention"])):
        return []
    across, down = min(_ACROSS, len(models)), -(-len(models) // _ACROSS)
    figure = Figure(figsize=(2.6 * across + 0.6, 2.1 * down + 0.6), layout="constrained")
    panels = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    for panel, model in zip(panels, models, strict=False):
        for series, (colour, style) in _LINES.items():
            heights = profiles[series][model]
            places = (np.arange(heights.shape[1]) + 0.5) / heights.shape[1]
            panel.plot(places, heights.mean(0), style, color=colour, label=series)
            panel.fill_between(places, heights.min(0), heights.max(0), color=colour, alpha=0.2, linewidth=0)
        panel.axhline(1, color="grey", linewidth=0.6)
        panel.set_title(model, fontsize=10)
    for panel in panels[len(models) :]:
        panel.set_visible(False)
    panels[0].legend(frameon=False, fontsize=8)
    figure.supxlabel("Place in the answer. Bands span the seeds.", fontsize=10)
    figure.supylabel("Weight (flat is 1)", fontsize=10)
    figure.savefig(path := folder / "position.png", dpi=90)
    return [path]
