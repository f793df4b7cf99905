"""Does a heatmap match the words that people marked? (DeYoung et al. 2020.) This is not faithfulness."""

from collections.abc import Sequence

import numpy as np

from auditor._config.definitions import CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._util.causes import Cause

INFO = CheckInfo(
    "plausibility",
    "Does it match the rationales? (Plausibility, not faithfulness.)",
    (
        Measure("auprc", "Ranks the rationale's {units} first"),
        Measure("token_f1", "Its top {units} are the rationale's"),
    ),
)
_NO_RATIONALES = Cause("no-rationales", "the data has no rationales", "user")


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


def _why_undefined(example: Example, marked: np.ndarray) -> Cause:
    if not example.record.rationale:
        return Cause("no-rationale", "the record has no rationale", "user")
    if marked.all():
        return Cause("all-marked", "the rationale marks every word", "user")
    if {segment for segment, _, _ in example.record.rationale}.isdisjoint(unit.segment for unit in example.units):
        return Cause("other-text-marked", "the rationale is all in the text that has no heatmap", "user")
    return Cause("none-marked", "the rationale marks no word that the model reads", "user")


def _measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
    for item in group:
        marked = _marked(item.example)
        defined = marked.any() and not marked.all()
        for method in (each.name for each in methods):
            scores = item.scores[method]
            values = {
                "auprc": average_precision(scores, marked) if defined else None,
                "token_f1": token_f1(scores, marked) if defined else None,
            }
            audit.findings.measure(item.example, INFO, method, values, _why_undefined(item.example, marked))


CHECK = Check(
    INFO,
    on_examples=_measure,
    unmet=lambda audit, _: None if audit.sample.has_rationales else _NO_RATIONALES,
    by_default=lambda audit: audit.sample.has_rationales,
)
