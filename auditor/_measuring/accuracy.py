"""Whether the model predicts the data's labels: an audit of a wrongly loaded model would mislead."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from auditor._checks.estimates import Estimates
from auditor._data.labels import label_text, match_labels
from auditor._model import Example, Traits

_FEWEST_TO_WARN = 20
_NEAR_CHANCE = 0.2  # of the way from chance to perfect
_FAR_BETTER = 0.25
_LOPSIDED = 0.7
_TELLS_APART = 0.6


@dataclass
class Accuracy:
    names: dict[str, str] = field(default_factory=dict)  # the class name for each of the file's labels
    value: float | None = None
    labelled: int = 0
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def name_of(self, label: object) -> str | None:
        text = label_text(label)
        return self.names.get(text or "", text)


def measure_accuracy(
    examples: Sequence[Example], all_labels: Sequence[object], traits: Traits, least_auroc: float
) -> Accuracy:
    if not any(label_text(label) for label in all_labels):
        blind = ["Without labels, an untrained scorer cannot be told from a trained one."]
        return Accuracy(notes=blind if traits.task == "score" else [])
    if traits.task != "classes":
        return Accuracy(notes=[f"There is no accuracy for the task '{traits.task}'."])
    match = match_labels(all_labels, traits.labels)
    result = Accuracy({text: traits.labels[number] for text, number in match.classes.items()})
    result.notes += [match.note] if match.note else []
    confusion = np.zeros((len(traits.labels),) * 2)
    for example in examples:
        if (truth := match.class_of(example.record.label)) is not None:
            confusion[truth, example.target] += 1
    result.labelled = int(confusion.sum())
    if result.labelled:
        result.value = float(np.trace(confusion) / result.labelled)
    if result.labelled >= _FEWEST_TO_WARN:
        result.warnings += _doubts(confusion / result.labelled, traits.labels, least_auroc)
    return result


def ranking_doubts(estimates: Estimates) -> list[str]:
    for row in estimates.rows:
        if row["measure"] == "map" and row["n"] >= _FEWEST_TO_WARN:
            chance = estimates.facts["chance_map"]
            if row["value"] < chance + _NEAR_CHANCE * (1 - chance):
                return [
                    f"MAP is {row['value']:.2f}, near chance ({chance:.2f}). "
                    "Check that the model is trained, and that questions and answers are not swapped."
                ]
    return []


def _doubts(shares: np.ndarray, labels: Sequence[str], least_auroc: float) -> list[str]:
    from scipy.optimize import linear_sum_assignment  # slow to import

    accuracy = np.trace(shares)
    outputs, classes = linear_sum_assignment(shares.T, maximize=True)
    reordered = shares[classes, outputs].sum()
    # With one class in the data, agreeing by chance cannot be told from being right.
    chance = shares.sum(0) @ shares.sum(1) if (shares.sum(1) > 0).sum() > 1 else 1 / len(labels)
    enough = chance + _NEAR_CHANCE * (1 - chance)
    if reordered >= max(accuracy + _FAR_BETTER, enough):
        order = f" (--labels {','.join(labels[number] for number in classes)})" if len(labels) <= 6 else ""
        return [f"Accuracy is {accuracy:.0%}, but {reordered:.0%} under another order of the labels{order}."]
    # A good detector of something rare may seldom put it above even odds.
    if accuracy < enough and not (chance > _LOPSIDED and least_auroc > _TELLS_APART):
        return [
            f"Accuracy is {accuracy:.0%}, near chance ({chance:.0%}). "
            "Check that the model is trained and that the tokenizer and data are its own."
        ]
    return []
