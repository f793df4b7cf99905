"""How often the model predicts the labels: of the audited examples, and for a batch, of the whole data."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from heapq import nsmallest
from time import perf_counter

import pyarrow as pa

from auditor._core.audit import Audit
from auditor._core.example import Example
from auditor._data import Record
from auditor._data.labels import label_text, match_labels
from auditor._results.accuracy import SCHEMA, WHOLE_DATA
from auditor._util.failures import ModelFailed
from auditor._util.seeds import digest

MOST_RECORDS = 20_000
_AT_ONCE = 256


@dataclass(frozen=True)
class Accuracy:
    names: Mapping[str, str] = field(default_factory=dict)  # the class name for each of the file's labels
    value: float | None = None
    labelled: int = 0
    note: str | None = None

    def name_of(self, label: object) -> str | None:
        text = label_text(label)
        return self.names.get(text or "", text)


def measure_accuracy(audit: Audit) -> Accuracy:
    task, sample = audit.traits.task, audit.sample
    records = [example.record for example in (*sample.drawn, *sample.waiting)]
    if audit.findings.skill or task.predicts_text:  # a check has given a figure that suits the task
        return Accuracy()
    if not any(label_text(record.label) for record in records):
        return Accuracy(
            note="Without labels, an untrained scorer cannot be told from a trained one." if task.is_score else None
        )
    if not task.exclusive:
        return Accuracy(note=f"There is no accuracy for the task '{task.name}'.")
    column, rows = audit.sources.dataset.fields.label, [record.row for record in records]
    match = match_labels([record.label for record in records], task.labels, column, rows)
    truths = ((match.class_of(example.record.label), example.target.index) for example in sample.drawn)
    hits = [truth == predicted for truth, predicted in truths if truth is not None]
    names = {text: task.labels[number] for text, number in match.classes.items()}
    return Accuracy(names, sum(hits) / len(hits) if hits else None, len(hits), match.note)


def measure_whole_accuracy(audit: Audit) -> None:
    """Each record counts, repeats included. Their order is random, so a cap or the time limit leaves a fair sample."""
    task, dataset, meter = audit.traits.task, audit.sources.dataset, audit.meter
    if not task.exclusive or dataset.fields.label is None:
        return
    match = match_labels((record.label for record in dataset.records()), task.labels)

    def labelled() -> Iterator[Record]:
        return (each for each in dataset.records() if not each.is_blank and match.class_of(each.label) is not None)

    records = nsmallest(MOST_RECORDS, labelled(), key=lambda record: digest(audit.settings.seed, record.key))
    rows: list[dict[str, int]] = []
    meter.progress.begin("Measuring accuracy", len(records))
    for start in range(0, len(records), _AT_ONCE):
        if start and perf_counter() > meter.deadline:
            break
        with meter.stage("accuracy"):
            rows += [
                {"row": record.row, "right": predicted == match.class_of(record.label)}
                for record, predicted in _classes(audit, records[start : start + _AT_ONCE])
            ]
            audit.probe.forget()
        meter.progress.advance(min(_AT_ONCE, len(records) - start))
    if rows:
        audit.findings.tables[WHOLE_DATA] = pa.Table.from_pylist(rows, SCHEMA).sort_by("row")
        total = len(records) if len(records) < MOST_RECORDS else sum(1 for _ in labelled())
        audit.findings.facts[WHOLE_DATA] = {"labelled": total}


def _classes(audit: Audit, records: Sequence[Record]) -> Iterator[tuple[Record, int | None]]:
    """Of the records that the model can read."""
    readable = []
    for record in records:
        with suppress(ModelFailed):
            readable += [example] if (example := audit.sample.encode(record)).is_readable else []
    for example, found in zip(readable, audit.probe.predict(readable), strict=True):
        if isinstance(found, Example):
            yield example.record, found.target.index
