"""Answer selection: each question with its candidates, marked right or wrong."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from auditor._data.labels import folded, label_text, means_no_label
from auditor._data.names import QUESTIONS, plain_name
from auditor._data.records.record import Fields, Record, key_of

_RIGHT = frozenset(["1", "true", "yes", "right", "correct", "relevant", "positive", "pos"])
_WRONG = frozenset(["0", "false", "no", "wrong", "incorrect", "irrelevant", "negative", "neg"])
_CONTEXTS = ("context", "passage", "paragraph", "story", "document")
_CLEARLY = 0.8
NO_RIGHT, NO_WRONG = "no right answer", "no wrong answer"
STRAY_LABEL = "a label that says neither right nor wrong"


@dataclass(frozen=True)
class Question:
    key: str  # of its content, whatever the file calls its group
    candidates: list[Record]  # in an order that the file's has no part in
    right: np.ndarray

    @property
    def lacks(self) -> str | None:
        return NO_RIGHT if not self.right.any() else NO_WRONG if self.right.all() else None


def question_segment(fields: Fields) -> int:
    """The first text is the question, unless only the second is called one."""
    first, second = (plain_name(str(column)) in QUESTIONS for column in (fields.text, fields.pair))
    return int(second and not first)


def context_segment(fields: Fields, records: Sequence[Record]) -> int | None:
    """Which of two texts an answer is taken from. None if neither their names nor the texts tell."""
    names = [plain_name(str(column)) for column in (fields.text, fields.pair)]
    clues: list[list[Sequence[float]]] = [
        [[name in QUESTIONS for name in names]],
        [[name not in _CONTEXTS for name in names]],
        [[text.rstrip().endswith(("?", "\uff1f", "\u061f")) for text in record.texts] for record in records],
        [[-len(text) for text in record.texts] for record in records],
    ]
    for likeness in clues:  # of each text to a question
        for segment in (0, 1):
            if sum(pair[segment] < pair[1 - segment] for pair in likeness) >= _CLEARLY * len(likeness):
                return segment
    return None


def group_of(record: Record, segment: int) -> str:
    return key_of(record.texts[segment], None) if record.group is None else f"group {record.group}"


def questions_in(records: Iterable[Record], segment: int) -> tuple[list[Question], dict[str, list[Record]]]:
    """Also gives the records left out, by reason."""
    labelled = [(record, folded(label_text(record.label) or "")) for record in records]
    spellings = {label for _, label in labelled}
    wrong = _WRONG if spellings & _WRONG else {"-1"}  # beside 0, -1 means no label
    groups: dict[str, list[tuple[Record, bool]]] = defaultdict(list)
    left_out: dict[str, list[Record]] = defaultdict(list)
    for record, label in labelled:
        if label not in _RIGHT and label not in wrong:
            left_out[STRAY_LABEL if label and not means_no_label(label) else "no label"].append(record)
        elif not all(text.strip() for text in record.texts):
            left_out["an empty question or answer"].append(record)
        else:
            groups[group_of(record, segment)].append((record, label in _RIGHT))
    return sorted(map(_question, groups.values()), key=lambda question: question.key), dict(left_out)


def _question(candidates: list[tuple[Record, bool]]) -> Question:
    ordered = sorted(candidates, key=lambda candidate: (candidate[0].key, candidate[1]))
    key = key_of(" ".join(f"{record.key} {right}" for record, right in ordered), None)
    return Question(key, [record for record, _ in ordered], np.array([right for _, right in ordered]))
