"""Does the attention's spread rise when a record is damaged?"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from auditor._data import Fields, open_dataset
from auditor._data.series import SeriesDataset, column_order
from auditor._nets.checkpoint import Checkpoint
from auditor._nets.retain import GAUSSIAN, Retain
from auditor._training.spread import Spread, measure_spread

# On a standardised `[steps, variables]`, where a missing value is 0. Training never sees the second or the last kind.
DAMAGES: dict[str, Callable[[Tensor], Tensor]] = {
    "cells": lambda series: series * (torch.rand_like(series) < 0.5),
    "variables": lambda series: series * (torch.rand_like(series[0]) < 0.5),
    "noise": lambda series: series + torch.randn_like(series) * (series != 0),
    "spikes": lambda series: series.where(
        (torch.rand_like(series) >= 0.1) | (series == 0), 4 * torch.randn_like(series).sign()
    ),
}


def spread_figures(checkpoint: Checkpoint, test: Path) -> dict[str, Any]:
    if checkpoint.architecture not in GAUSSIAN:
        return {}
    net, dataset = checkpoint.net, open_dataset(test, Fields())
    assert isinstance(net, Retain) and isinstance(dataset, SeriesDataset)
    order = column_order(dataset, net.settings.variables, checkpoint.vocabulary, "the model")
    every = [net.standardised(torch.tensor(each.series[: checkpoint.max_length, order])) for each in dataset.records()]

    def spread(damage: Callable[[Tensor], Tensor]) -> Spread:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return measure_spread(
                net, ((damage(each)[None], torch.ones(1, len(each), dtype=torch.bool)) for each in every)
            )

    whole, damaged = spread(torch.clone), {name: spread(damage) for name, damage in DAMAGES.items()}
    return {
        "test_spread": {
            weight: {**figures, **{name: own[weight]["mean"] / figures["mean"] for name, own in damaged.items()}}
            for weight, figures in whole.items()
        }
    }
