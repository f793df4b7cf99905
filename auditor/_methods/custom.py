"""Heatmaps made elsewhere (`--attributions`), audited as the method `custom`."""

import numpy as np

from auditor._data.heatmaps import Heatmaps
from auditor._methods.method import Method, one_by_one
from auditor._model import Example
from auditor._probe import Probe


def custom_method(heatmaps: Heatmaps | None) -> Method:
    def scores(_: Probe, example: Example) -> np.ndarray:
        """Each span's score is shared among the units that it covers, by their characters."""
        assert heatmaps is not None
        segments, starts, ends = np.array([(unit.segment, unit.start, unit.end) for unit in example.units]).T
        total = np.zeros(len(example.units))
        for span in heatmaps.by_row[example.record.row]:
            covered = (np.minimum(ends, span.end) - np.maximum(starts, span.start)).clip(min=0)
            covered *= segments == span.segment
            if covered.any():
                total += span.score * covered / covered.sum()
        return total

    return Method(
        "custom",
        one_by_one(scores),
        cost=lambda *_: 1,
        unmet=lambda _: None if heatmaps else "no --attributions file was given",
        signed=bool(heatmaps and heatmaps.signed),
    )
