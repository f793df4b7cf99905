"""Heatmaps made elsewhere (`--attributions`). Each source is audited as a method; with no name, as `custom`."""

from collections.abc import Sequence

import numpy as np

from auditor._config.definitions import UNNAMED, MethodInfo
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.probe import Probe
from auditor._core.unpredicted import about
from auditor._data.heatmaps import Heatmaps
from auditor._util.causes import Cause

_NO_FILE = Cause("no-attributions", "no --attributions file was given", "user")
_FOR_THE_PREDICTION = (
    "{name} has negative scores and states no class, so a positive one is read as evidence for the predicted class."
)


def supplied_method(name: str, heatmaps: Heatmaps | None = None) -> Method:
    def attribute(probe: Probe, examples: Sequence[Example]) -> list[np.ndarray]:
        assert heatmaps is not None
        return [_scores(heatmaps, example, probe) for example in as_explained(heatmaps, examples, probe)]

    is_unstated = heatmaps and heatmaps.signed and not heatmaps.states_classes
    notes = [_FOR_THE_PREDICTION.format(name=heatmaps.name)] if heatmaps and is_unstated else []
    return Method(
        MethodInfo(name, signed=bool(heatmaps and heatmaps.signed), supplied=True),
        attribute,
        unmet=lambda _: None if heatmaps else _NO_FILE,
        opt_in=heatmaps is None,
        uses_model=False,
        notes=lambda traits, examples: notes if traits.task.labels else [],
        adapted=lambda _, traits, supplied: supplied_method(name, supplied.get(name)),
    )


def other_class(heatmaps: Heatmaps, example: Example, probe: Probe) -> str | None:
    """The class that the example's heatmap explains, if that says nothing of the example's target."""
    if heatmaps.explaining(row := example.record.row, example.target.prediction, has_two_classes(probe)):
        return None
    return min(map(str, heatmaps.by_class[row]))


def as_explained(heatmaps: Heatmaps, examples: Sequence[Example], probe: Probe) -> list[Example]:
    """Each with the target that its heatmap is judged for."""
    labels = {example: label for example in examples if (label := other_class(heatmaps, example, probe))}
    turned = dict(zip(labels, about(probe, list(labels), list(labels.values())), strict=True)) if labels else {}
    return [turned.get(example, example) for example in examples]


def _scores(heatmaps: Heatmaps, example: Example, probe: Probe) -> np.ndarray:
    """A word takes the sum of the spans that touch it.

    So pieces of a word add up, and every word of a phrase has the phrase's score, as a reader of the heatmap
    sees it. Sharing that score out would rank a phrase's words by its length.
    """
    # The target is now the heatmap's class or all that is not, so there are two sides whatever the model.
    found = heatmaps.explaining(example.record.row, example.target.prediction, of_two=True)
    assert found is not None
    spans, sign = found
    segments, starts, ends = np.array([(unit.segment, unit.start, unit.end) for unit in example.units]).T
    total = np.zeros(len(example.units))
    for span in spans:
        total[(segments == span.segment) & (starts < span.end) & (span.start < ends)] += sign * span.score
    return total


def has_two_classes(probe: Probe) -> bool:
    return probe.traits.task.exclusive and len(probe.traits.task.labels) == 2


METHODS = (supplied_method(UNNAMED),)
