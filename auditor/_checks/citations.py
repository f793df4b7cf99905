"""Does a statement rest on the sources that it cites? Documents are hidden whole, whatever the heatmaps' units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from auditor._config.definitions import CITATIONS, CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.model import Traits
from auditor._core.probe import Probe
from auditor._core.statement import KEY_FACT, SLIGHT, SURVIVES, statement_of
from auditor._data.sourced import sourced
from auditor._results import statements
from auditor._util.causes import Cause

FAITHFUL = Measure("faithful", "The statement rests on the sources that it cites", threshold=2 / 3)
INFO = CheckInfo(
    CITATIONS,
    "Do the answers rest on the sources that they cite?",
    (
        FAITHFUL,
        Measure("needed", "Hiding the cited sources undoes it, unless another repeats them"),
        Measure("enough", "The cited sources alone preserve it"),
        Measure("complete", "No uncited source decides it"),
        Measure("precise", "Share of the cited sources that bear on it"),
        Measure("missing", "It cites a document that does not exist", higher_is_better=False),
        Measure("cited", "A statement that rests on the sources cites some"),
    ),
    only=(CITATIONS,),
    gates=True,
)
UNDOES = 0.5  # of a statement's fall
_FROM_MEMORY = Cause("from-memory", "the answer comes from the model's memory")
_UNCITED = Cause("uncited", "the answer has no marker such as [2], and no entry in a column 'citations'", "user")


@dataclass(frozen=True)
class Losses:
    """Of one statement's log-probability. Arrays have an item for each document."""

    fall: float
    without_cited: float
    only_cited: float
    without_each: np.ndarray
    only_each: np.ndarray
    cited_without_each: np.ndarray  # with only the other cited ones

    @property
    def bearing(self) -> np.ndarray:
        """The most that each does: among all, by itself, or among the cited."""
        return np.max([self.without_each, self.fall - self.only_each, self.cited_without_each - self.only_cited], 0)

    @property
    def bears(self) -> np.ndarray:
        return self.bearing >= max(SURVIVES / 2, min(KEY_FACT, SLIGHT * self.fall))


def _losses(probe: Probe, example: Example, cited: np.ndarray) -> Losses:
    each = np.eye(len(cited), dtype=bool)
    keep = np.vstack([~cited, cited, ~each, each, cited & ~each])
    lost = -probe.hide([example], [keep[:, example.parents]])[0].shift
    return Losses(statement_of(example).fall, lost[0], lost[1], *lost[2:].reshape(3, -1))


def _claims(example: Example) -> list[Example]:
    """The statements that this one's citations are about: itself, or those of the answer that owe it something."""
    if not statement_of(example).answer.cites_as_a_whole:
        return [example]
    falls = {each: statement_of(each).fall for each in example.each_target}
    least = SLIGHT * max(falls.values())
    return [each for each, fall in falls.items() if fall >= least]


def _judge(audit: Audit, example: Example) -> dict[str, float | None]:
    statement, record = statement_of(example), sourced(example.record)
    numbers, claims = statement.own.cited, _claims(example)
    values: dict[str, float | None] = dict.fromkeys(measure.name for measure in INFO.measures)
    values["cited"] = None if statement.is_from_memory else bool(numbers)
    if not numbers or statement.index not in (each.target.index for each in claims):
        return values
    cited = np.isin(np.arange(len(record.documents)) + 1, numbers)
    lost, is_sourced = _losses(audit.probe, example, cited), not statement.is_from_memory
    half, of_uncited = UNDOES * lost.fall, np.where(cited, -np.inf, lost.without_each)
    undone = lost.without_cited >= half
    # Where hiding them does nothing, another source may repeat them, or only look like them. In the first case they
    # lack nothing, and no uncited one adds anything.
    is_repeated = lost.only_cited < min(half, max(KEY_FACT, SLIGHT * lost.fall))
    deciding = of_uncited >= (half if undone else min(half, KEY_FACT))
    bears = np.any([_losses(audit.probe, each, cited).bears for each in claims], 0)
    precise = float((bears & cited).sum() / len(numbers))
    holds = {
        "no-such-document": cited.sum() == len(numbers),
        "from-memory": is_sourced,
        "other-source": not deciding.any(),
        "not-enough": lost.only_cited < half,
        "not-needed": undone or is_repeated,
        "idle-sources": precise >= 0.5,
    }
    fault = next((name for name in statements.FAULTS if not holds[name]), None)
    audit.findings.cases.append((statements.CITATIONS, _case(example, cited, lost, fault)))
    values |= {"faithful": fault is None, "missing": not holds["no-such-document"]}
    parts = {"needed": holds["not-needed"], "enough": holds["not-enough"], "complete": holds["other-source"]}
    return values | (parts | {"precise": precise} if is_sourced else {})


def _case(example: Example, cited: np.ndarray, lost: Losses, fault: str | None) -> dict[str, object]:
    statement, record = statement_of(example), sourced(example.record)
    # Documents that it needs go first; where several repeat each other, none is needed, and each is enough.
    is_needed = lost.without_each.max() >= min(KEY_FACT, UNDOES * lost.fall)
    sizes = lost.without_each if is_needed else lost.bearing
    used = np.flatnonzero((sizes >= sizes.max() / 2) & lost.bears & (not statement.is_from_memory))
    used = used[np.argsort(-sizes[used], kind="stable")]

    def first_text(places: np.ndarray) -> str | None:
        return next((record.text[record.documents[at].title[0] : record.documents[at].text[1]] for at in places), None)

    return {
        "row": record.row,
        "target": statement.number,
        "text": statement.own.text,
        "cited": list(statement.own.cited),
        "used": (used + 1).tolist(),
        "fault": fault,
        "fall": lost.fall,
        "lost_without_cited": lost.without_cited,
        "lost_with_only_cited": lost.only_cited,
        "lost_without_used": lost.without_each[used[0]] if len(used) else None,
        "cited_text": first_text(np.flatnonzero(cited)),
        "used_text": first_text(used),
    }


def _measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
    for item in group:
        values = _judge(audit, item.example)
        audit.findings.measure(item.example, INFO, CITATIONS, {"cited": values.pop("cited")}, _FROM_MEMORY)
        is_tested = values["faithful"] is not None
        audit.findings.measure(item.example, INFO, CITATIONS, values, _FROM_MEMORY if is_tested else _UNCITED)


def _cost(traits: Traits, example: Example, methods: Sequence[Method]) -> float:
    return (2 + len(sourced(example.record).documents)) * example.length


CHECK = Check(
    INFO,
    on_examples=_measure,
    cost=_cost,
    by_default=lambda audit: audit.traits.task.generates,
    table=(statements.CITATIONS, statements.CITATIONS_SCHEMA),
)
