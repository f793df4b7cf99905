"""Heatmaps made elsewhere (`--attributions`), audited as the method `custom`."""

import numpy as np

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.method import Method, one_by_one
from auditor._core.probe import Probe
from auditor._data.heatmaps import Heatmaps
from auditor._util.causes import Cause

_NO_FILE = Cause("no-attributions", "no --attributions file was given", "user")


def _reading(heatmaps: Heatmaps | None) -> Method:
    def scores(_: Probe, example: Example) -> np.ndarray:
        """A word takes the sum of the spans that touch it.

        So pieces of a word add up, and every word of a phrase has the phrase's score, as a reader of the heatmap
        sees it. Sharing that score out would rank a phrase's words by its length.
        """
        assert heatmaps is not None
        segments, starts, ends = np.array([(unit.segment, unit.start, unit.end) for unit in example.units]).T
        total = np.zeros(len(example.units))
        for span in heatmaps.by_row[example.record.row]:
            total[(segments == span.segment) & (starts < span.end) & (span.start < ends)] += span.score
        return total

    return Method(
        MethodInfo("custom", signed=bool(heatmaps and heatmaps.signed)),
        one_by_one(scores),
        unmet=lambda _: None if heatmaps else _NO_FILE,
        opt_in=heatmaps is None,
        uses_model=False,
        adapted=lambda name, traits, given: _reading(given),
    )


METHODS = (_reading(None),)
