"""Are the citations less faithful than in the last release, on the same records?"""

from auditor._checks.citations import FAITHFUL
from auditor._checks.citations import INFO as OF_CITATIONS
from auditor._checks.regression import measure_change, unmet_by_baseline
from auditor._config.definitions import CITATIONS, CheckInfo, Measure
from auditor._core.check import Check

INFO = CheckInfo(
    "citations-regression",
    "Are the citations worse than the baseline's?",
    (
        Measure(
            "faithful_change",
            "Change since the baseline in how many statements rest on what they cite",
            bounds=(-1, 1),
            threshold=-0.05,
            paired=True,
        ),
    ),
    only=(CITATIONS,),
    gates=True,
)
_COMPARED = next(each for each in OF_CITATIONS.measures if each.name == FAITHFUL.name)


CHECK = Check(
    INFO,
    on_examples=lambda audit, group, _: measure_change(audit, group, INFO, _COMPARED, CITATIONS),
    unmet=lambda audit, method: unmet_by_baseline(audit, method, INFO, [_COMPARED]),
    by_default=lambda audit: False,
    always=lambda audit: audit.sources.baseline is not None and audit.traits.task.generates,
    needs=(OF_CITATIONS.name,),
)
