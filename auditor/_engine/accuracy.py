"""How often the model predicts the labels of the audited examples."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from auditor._core.audit import Audit
from auditor._data.labels import label_text, match_labels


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
