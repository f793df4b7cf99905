"""Does a heatmap match the words that people marked? (DeYoung et al. 2020.) This is not faithfulness."""

from collections.abc import Sequence

import numpy as np

from auditor._core.check import Check, Explained, Findings
from auditor._core.model import Example
from auditor._core.probe import Probe


def _by_level(scores: np.ndarray, marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each distinct score, from the highest down: how many units that have it are marked, and how many have it."""
    _, level = np.unique(-scores, return_inverse=True)
    return np.bincount(level, marked), np.bincount(level)


def average_precision(scores: np.ndarray, marked: np.ndarray) -> float:
    """The area under the precision-recall steps. Tied units enter together."""
    hits, sizes = _by_level(scores, marked)
    return float((hits * hits.cumsum() / sizes.cumsum()).sum() / marked.sum())


def token_f1(scores: np.ndarray, marked: np.ndarray) -> float:
    """Of as many top units as are marked, so precision equals recall. Ties at the cut share its last places."""
    hits, sizes = _by_level(scores, marked)
    places = np.clip(marked.sum() - (sizes.cumsum() - sizes), 0, sizes)
    return float((hits * places / sizes).sum() / marked.sum())


def _marked(example: Example) -> np.ndarray:
    spans = example.record.rationale
    return np.array(
        [
            any(
                segment == unit.segment and max(start, unit.start) < min(end, unit.end) for segment, start, end in spans
            )
            for unit in example.units
        ]
    )


def _why_undefined(example: Example, marked: np.ndarray) -> str:
    if not example.record.rationale:
        return "the record has no rationale"
    if marked.all():
        return "the rationale marks every word"
    if {segment for segment, _, _ in example.record.rationale}.isdisjoint(unit.segment for unit in example.units):
        return "the rationale is all in the text that has no heatmap"
    return "the rationale marks no word that the model reads"


def _measure(probe: Probe, group: Sequence[Explained], methods: Sequence[str], findings: Findings) -> None:
    for item in group:
        marked = _marked(item.example)
        defined = marked.any() and not marked.all()
        for method in methods:
            scores = item.scores[method]
            values = {
                "auprc": average_precision(scores, marked) if defined else None,
                "token_f1": token_f1(scores, marked) if defined else None,
            }
            findings.measure(item.example, "plausibility", method, values, _why_undefined(item.example, marked))


CHECK = Check("plausibility", _measure, cost=lambda *_: 0)
