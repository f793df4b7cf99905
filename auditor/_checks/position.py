"""Does attention lean to the ends of a text where the evidence does not? (After Wang, Liu and Zhao 2016.)"""

from collections.abc import Sequence

import numpy as np

from auditor._checks.adversarial import NO_WEIGHT
from auditor._config.definitions import CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.method import Method
from auditor._methods import loo
from auditor._methods.groups import shared_out
from auditor._util.causes import Cause

INFO = CheckInfo(
    "position",
    "Does attention lean to the ends where the evidence does not?",
    (
        Measure(
            "excess_bias",
            "Attention in the outer fifths, less the evidence there",
            bounds=(-1, 1),
            higher_is_better=False,
        ),
        Measure(
            "excess_start",
            "Attention in the first fifth, less the evidence there",
            bounds=(-1, 1),
            higher_is_better=False,
        ),
        Measure(
            "excess_end", "Attention in the last fifth, less the evidence there", bounds=(-1, 1), higher_is_better=False
        ),
        Measure("outer_attention", "Attention in the outer fifths; flat is 0.40", higher_is_better=False),
        Measure("outer_evidence", "Evidence in the outer fifths", higher_is_better=False),
    ),
    about="attention",
)

BINS = 20
_FIFTH = BINS // 5
_LEAST_EVIDENCE = 1e-3  # in log-odds; under it, a profile would be one of rounding errors
_MEASURES = [measure.name for measure in INFO.measures]
_NO_EVIDENCE = Cause("no-evidence", "no single word changes the output")


def profile(weights: np.ndarray) -> np.ndarray:
    """The mean height in each bin, when the units share the text's length equally. Flat is 1."""
    up_to = np.append(0, weights.cumsum() / weights.sum())
    return np.diff(np.interp(np.linspace(0, 1, BINS + 1), np.linspace(0, 1, len(up_to)), up_to)) * BINS


def _ends(heights: np.ndarray) -> np.ndarray:
    return np.array([heights[:_FIFTH].sum(), heights[-_FIFTH:].sum()]) / BINS


def _measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
    probe, findings = audit.probe, audit.findings
    middles = (np.arange(BINS) + 0.5) / BINS
    for item, (groups, effect) in zip(group, loo.leave_one_out(probe, [item.example for item in group]), strict=True):
        has_evidence = np.abs(effect.shift).max() >= _LEAST_EVIDENCE
        for method in (each.name for each in methods):
            if not (has_evidence and item.scores[method].sum() > 0):
                reason = NO_WEIGHT if has_evidence else _NO_EVIDENCE
                findings.measure(item.example, INFO, method, dict.fromkeys(_MEASURES), reason)
                continue
            attention, evidence = profile(item.scores[method]), profile(shared_out(np.abs(effect.shift), groups))
            excess = _ends(attention) - _ends(evidence)
            values = (excess.sum(), *excess, _ends(attention).sum(), _ends(evidence).sum())
            findings.measure(item.example, INFO, method, dict(zip(_MEASURES, values, strict=True)))
            findings.curve(item.example, INFO, method, "attention", middles, attention)
            findings.curve(item.example, INFO, method, "evidence", middles, evidence)


CHECK = Check(
    INFO,
    on_examples=_measure,
    cost=lambda *_: 1,  # leave-one-out has usually run already
    unmet=lambda audit, _: audit.traits.kind.unordered,
)
