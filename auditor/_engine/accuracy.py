"""How often the model predicts the data's labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from auditor._core.model import Example, Traits
from auditor._data import Record
from auditor._data.labels import label_text, match_labels


@dataclass
class Accuracy:
    names: dict[str, str] = field(default_factory=dict)  # the class name for each of the file's labels
    value: float | None = None
    labelled: int = 0
    notes: list[str] = field(default_factory=list)

    def name_of(self, label: object) -> str | None:
        text = label_text(label)
        return self.names.get(text or "", text)


def measure_accuracy(
    examples: Sequence[Example], records: Sequence[Record], column: str | None, traits: Traits
) -> Accuracy:
    all_labels = [record.label for record in records]
    if not any(label_text(label) for label in all_labels):
        blind = ["Without labels, an untrained scorer cannot be told from a trained one."]
        return Accuracy(notes=blind if traits.task == "score" else [])
    if traits.task != "classes":
        return Accuracy(notes=[f"There is no accuracy for the task '{traits.task}'."])
    match = match_labels(all_labels, traits.labels, column, [record.row for record in records])
    result = Accuracy({text: traits.labels[number] for text, number in match.classes.items()})
    result.notes += [match.note] if match.note else []
    confusion = np.zeros((len(traits.labels),) * 2)
    for example in examples:
        if (truth := match.class_of(example.record.label)) is not None:
            confusion[truth, example.target] += 1
    result.labelled = int(confusion.sum())
    if result.labelled:
        result.value = float(np.trace(confusion) / result.labelled)
    return result
