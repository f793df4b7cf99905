"""Are the citations less faithful than in the last release, on the same records?"""

from collections.abc import Sequence

from auditor._checks.citations import FAITHFUL
from auditor._checks.citations import INFO as OF_CITATIONS
from auditor._checks.regression import NONE_THEN, unmet_by_baseline
from auditor._config.definitions import CITATIONS, CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.method import Method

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


def _measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
    assert audit.sources.baseline is not None
    before = audit.sources.baseline.values(_COMPARED, CITATIONS)
    for example in (item.example for item in group if item.example.record.key in before):
        then, now = before[example.record.key], audit.findings.found(example, _COMPARED, CITATIONS)
        change = None if then is None or now.value is None else now.value - then
        audit.findings.measure(example, INFO, CITATIONS, {"faithful_change": change}, now.reason or NONE_THEN)


CHECK = Check(
    INFO,
    on_examples=_measure,
    unmet=lambda audit, method: unmet_by_baseline(audit, method, INFO, [_COMPARED]),
    by_default=lambda audit: False,
    always=lambda audit: audit.sources.baseline is not None and audit.traits.task.generates,
    needs=(OF_CITATIONS.name,),
)
