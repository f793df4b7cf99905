"""How much of what a generator says would it have said with no sources at all?"""

from collections.abc import Sequence

from auditor._config.definitions import MODEL, CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.method import Method
from auditor._core.statement import statement_of
from auditor._util.causes import Cause

INFO = CheckInfo(
    "memory",
    "Do the statements come from the model's memory?",
    (Measure("share", "A statement survives with no sources at all", higher_is_better=False),),
    about="model",
)
_NO_STATEMENTS = Cause("no-generator", "it is for models that generate text", "user")


def _skip_unless_generator(audit: Audit, _: Sequence[Method]) -> None:
    if not audit.traits.task.generates:
        audit.findings.skipped[INFO.name][MODEL] = _NO_STATEMENTS


def _measure(audit: Audit, group: Sequence[Explained], _: Sequence[Method]) -> None:
    for item in group if audit.traits.task.generates else ():
        audit.findings.measure(item.example, INFO, MODEL, {"share": statement_of(item.example).is_from_memory})


CHECK = Check(
    INFO,
    before=_skip_unless_generator,
    on_examples=_measure,
    always=lambda audit: audit.traits.task.generates,
    by_default=lambda audit: False,
)
