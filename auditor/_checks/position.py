"""Does attention lean to the ends of a text where the evidence does not? (After Wang, Liu and Zhao 2016.)"""

from collections.abc import Sequence

import numpy as np

from auditor._core.check import Check, Explained, Findings
from auditor._core.probe import Probe
from auditor._methods import loo
from auditor._methods.groups import shared_out

BINS = 20
_FIFTH = BINS // 5
_LEAST_EVIDENCE = 1e-3  # in log-odds; under it, a profile would be one of rounding errors
_MEASURES = ("excess_bias", "excess_start", "excess_end", "outer_attention", "outer_evidence")


def profile(weights: np.ndarray) -> np.ndarray:
    """The mean height in each bin, when the units share the text's length equally. Flat is 1."""
    up_to = np.append(0, weights.cumsum() / weights.sum())
    return np.diff(np.interp(np.linspace(0, 1, BINS + 1), np.linspace(0, 1, len(up_to)), up_to)) * BINS


def _ends(heights: np.ndarray) -> np.ndarray:
    return np.array([heights[:_FIFTH].sum(), heights[-_FIFTH:].sum()]) / BINS


def _measure(probe: Probe, group: Sequence[Explained], methods: Sequence[str], findings: Findings) -> None:
    middles = (np.arange(BINS) + 0.5) / BINS
    for item, (groups, effect) in zip(group, loo.leave_one_out(probe, [item.example for item in group]), strict=True):
        has_evidence = np.abs(effect.shift).max() >= _LEAST_EVIDENCE
        for method in methods:
            if not (has_evidence and item.scores[method].sum() > 0):
                reason = "no attention is on a word" if has_evidence else "no single word changes the output"
                findings.measure(item.example, "position", method, dict.fromkeys(_MEASURES), reason)
                continue
            attention, evidence = profile(item.scores[method]), profile(shared_out(np.abs(effect.shift), groups))
            excess = _ends(attention) - _ends(evidence)
            values = (excess.sum(), *excess, _ends(attention).sum(), _ends(evidence).sum())
            findings.measure(item.example, "position", method, dict(zip(_MEASURES, values, strict=True)))
            findings.curve(item.example, "position", method, "attention", middles, attention)
            findings.curve(item.example, "position", method, "evidence", middles, evidence)


CHECK = Check(
    "position",
    _measure,
    cost=lambda *_: 1,  # leave-one-out has usually run already
    unmet=lambda traits: "it is defined for texts, not time series" if traits.series else None,
)
