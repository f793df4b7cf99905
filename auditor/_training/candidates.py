"""Questions with their candidate answers, for training a ranker."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from auditor._data import Dataset
from auditor._data.labels import label_text
from auditor._data.questions import NO_RIGHT, NO_WRONG, STRAY_LABEL, question_segment, questions_in
from auditor._nets.vocabulary import Vocabulary, words_of
from auditor._training.corpus import say_what_was_read
from auditor._util.errors import AuditError
from auditor._util.progress import Progress


@dataclass(frozen=True)
class Candidates:
    """Those of one question. Each has its own wording of it, which is nearly always the same."""

    key: str
    questions: list[list[str]]
    answers: list[list[str]]
    right: np.ndarray


@dataclass(frozen=True)
class EncodedCandidates:
    questions: list[Tensor]  # distinct
    question_of: list[int]
    answers: list[Tensor]
    right: Tensor


def read_candidates(dataset: Dataset, max_length: int, progress: Progress) -> list[Candidates]:
    """Every question, in an order that depends on the content and not on the file's."""
    read = dataset.fields
    if read.pair is None or read.label is None:
        raise AuditError(
            f"A ranker trains on a question, an answer and a label, and {dataset.name} gave no "
            f"{'second text' if read.pair is None else 'label'}. "
            "Name the columns with --text-field (the question), --pair-field and --label-field."
        )
    asked = question_segment(read)
    questions, left_out = questions_in(dataset.records(), asked)
    for record in left_out.get(STRAY_LABEL, ()):
        raise AuditError(
            f"{dataset.name}, record {record.row} has {STRAY_LABEL} in '{read.label}'. "
            "Mark right answers 1 and wrong ones 0, or name another column with --label-field.",
            quote=str(label_text(record.label))[:40],
        )
    counts = Counter({f"records with {reason} left out": len(records) for reason, records in left_out.items()})
    found = []
    for question in questions:
        texts = [[words_of(record.texts[segment]) for record in question.candidates] for segment in (asked, 1 - asked)]
        counts[f"records cut to {max_length} words"] += sum(
            max(map(len, pair)) > max_length for pair in zip(*texts, strict=True)
        )
        wordings, answers = ([words[:max_length] for words in part] for part in texts)
        found.append(Candidates(question.key, wordings, answers, question.right))
    lacking = Counter(question.lacks for question in questions)
    total = f"{len(questions)} questions have"
    counts[f"{total} {NO_RIGHT}, so they can be neither trained on nor scored"] = lacking[NO_RIGHT]
    counts[f"{total} {NO_WRONG}, so they can be scored but not trained on"] = lacking[NO_WRONG]
    columns = (read.text, read.pair)
    reading = f"each '{columns[1 - asked]}' is scored as an answer to its '{columns[asked]}', to rank by '{read.label}'"
    say_what_was_read(dataset, reading, counts, progress)
    if not lacking[None]:
        raise AuditError(
            f"No question in {dataset.name} has both a right and a wrong answer. "
            "Give a question's candidates the same 'group', or the same question, and label them 1 and 0."
        )
    return found


def encode_candidates(items: Sequence[Candidates], vocabulary: Vocabulary) -> list[EncodedCandidates]:
    def ids(words: Sequence[str]) -> Tensor:
        return torch.tensor([vocabulary(word) for word in words])

    encoded = []
    for item in items:
        wordings = list(dict.fromkeys(map(tuple, item.questions)))
        question_of = [wordings.index(tuple(words)) for words in item.questions]
        answers = [ids(words) for words in item.answers]
        encoded.append(EncodedCandidates([*map(ids, wordings)], question_of, answers, torch.from_numpy(item.right)))
    return encoded
