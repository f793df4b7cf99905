"""Does a heatmap match the words that people marked? (DeYoung et al. 2020.) This is not faithfulness."""

from collections.abc import Sequence

import numpy as np

from auditor._checks.check import Check, Explained, Findings
from auditor._checks.erasure import ranking
from auditor._model import Example
from auditor._probe import Probe


def average_precision(scores: np.ndarray, marked: np.ndarray) -> float:
    """The area under the precision-recall steps. Tied units enter together."""
    _, level = np.unique(-scores, return_inverse=True)
    hits, sizes = np.bincount(level, marked), np.bincount(level)
    return float((hits * hits.cumsum() / sizes.cumsum()).sum() / marked.sum())


def _marked(example: Example) -> np.ndarray:
    spans = example.record.rationale
    return np.array(
        [
            any(segment == unit.segment and start < unit.end and unit.start < end for segment, start, end in spans)
            for unit in example.units
        ]
    )


def _measure(probe: Probe, group: Sequence[Explained], methods: Sequence[str], findings: Findings) -> None:
    for item in group:
        marked = _marked(item.example)
        for method in methods:
            values: dict[str, float | None] = {"auprc": None, "token_f1": None}
            if marked.any() and not marked.all():
                # With as many units chosen as marked, precision, recall and F1 are one number.
                top = ranking(probe, item.example, item.scores[method])[: marked.sum()]
                values = {"auprc": average_precision(item.scores[method], marked), "token_f1": marked[top].mean()}
            findings.measure(item.example, "plausibility", method, values, "its rationale marks no word, or every word")


CHECK = Check("plausibility", _measure, cost=lambda *_: 0)
