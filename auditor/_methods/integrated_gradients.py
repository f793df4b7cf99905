"""Integrated gradients (Sundararajan et al. 2017) from the all-masked input, through Captum."""

from dataclasses import dataclass

import numpy as np
import torch

from auditor._methods.method import Method, one_by_one
from auditor._model import Example
from auditor._outputs import log_odds
from auditor._probe import Probe

FIRST_STEPS = 16
MAX_STEPS = 256
TOLERANCE = 0.05
_SMALLEST_CHANGE = 0.01  # in log-odds; an error relative to less than this would only measure rounding


@dataclass(frozen=True)
class Integral:
    scores: np.ndarray
    error: float  # how far their sum is from the change in the target, as a share of that change
    steps: int


def integral(probe: Probe, example: Example) -> Integral:
    return probe.remembered(example, "integrated-gradients", lambda: _integrate(probe, example))


def _integrate(probe: Probe, example: Example) -> Integral:
    from captum.attr import IntegratedGradients  # slow to import

    inputs = probe.embeddings(example, example.feed)
    baselines = probe.embeddings(example, probe.model.baseline(example))
    change = float(log_odds(probe.reference(example), example.target) - probe.target_at(example, baselines))
    method = IntegratedGradients(lambda *embeddings: probe.target_at(example, embeddings))
    steps = FIRST_STEPS
    while True:
        with probe.gradients():
            parts = probe.shrinking(
                example.length,
                lambda rows: method.attribute(
                    inputs, baselines, n_steps=steps, method="gausslegendre", internal_batch_size=rows
                ),
            )
        scores = example.per_unit(torch.cat(parts, -1)[0].detach().cpu().double().sum(-1).numpy())
        error = abs(scores.sum() - change) / max(abs(change), _SMALLEST_CHANGE)
        if not error > TOLERANCE or steps >= MAX_STEPS:
            return Integral(scores, error, steps)
        steps *= 2


METHOD = Method(
    "integrated-gradients",
    one_by_one(lambda probe, example: integral(probe, example).scores),
    cost=lambda _, example: 3 * FIRST_STEPS * example.length,
    unmet=lambda traits: traits.no_gradients,
    signed=True,
)
