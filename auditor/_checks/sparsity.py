"""Does a heatmap single out a few units? A reader can take in only so many. This is not faithfulness."""

from collections.abc import Sequence

import numpy as np

from auditor._config.definitions import CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.method import Method
from auditor._util.causes import Cause

INFO = CheckInfo(
    "sparsity",
    "Does it single out a few {units}? (Readability, not faithfulness.)",
    (Measure("gini", "Gini index of the scores' sizes; a flat heatmap has 0"),),
)
_ALL_ZERO = Cause("all-zero", "every score is 0")


def _measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
    for item in group:
        for method in methods:
            sizes = np.sort(np.abs(item.scores[method.name]))
            leads = 2 * np.arange(len(sizes)) + 1 - len(sizes)  # how many are smaller, less how many are larger
            gini = leads @ sizes / (len(sizes) * sizes.sum()) if sizes.any() else None
            audit.findings.measure(item.example, INFO, method.name, {"gini": gini}, _ALL_ZERO)


CHECK = Check(INFO, on_examples=_measure, by_default=lambda audit: False)
