"""Extractive question answering. The chance of the predicted start and end is explained."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from auditor._core.example import Example
from auditor._core.outputs import log_odds
from auditor._core.probe import Probe
from auditor._core.skill import Skill
from auditor._core.target import Target
from auditor._core.task import Task
from auditor._models.targets.shared import all_hold, skill_of_hits
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.words import word_spans

MAX_ANSWER_TOKENS = 30
_NO_CONTEXT = Cause("no-context", "it has no context", "user")
_NO_ANSWER = Cause("no-answer", "the model predicts that it has no answer")


@dataclass(frozen=True)
class AnswerTarget(Target):
    """Its `positions` are the answer's first and last token."""

    @property
    def reads(self) -> Hashable:
        return self.positions

    def logits(self, outputs: Tensor) -> Tensor:
        grid = outputs.unflatten(1, (-1, 2))
        return all_hold([log_odds(grid[:, :, end], position) for end, position in enumerate(self.positions)])


@dataclass(frozen=True)
class Answers(Task):
    context_segment: int = 0
    name = "span"
    per_position = True
    predicts_text = True

    @classmethod
    def of(cls, width: int, labels: tuple[str, ...] | None, context_segment: int = 0) -> Task:
        cls._require_width(width, 2)
        return cls((), context_segment)

    def choose(self, example: Example, outputs: Tensor, rng: np.random.Generator) -> Target | Cause:
        scores = outputs.reshape(example.length, 2)
        context = [at for at in example.content if example.units[example.unit_of[at]].segment == self.context_segment]
        if not context:
            return _NO_CONTEXT
        starts, ends = scores[context].unbind(-1)
        allowed = torch.ones(len(context), len(context), dtype=torch.bool).triu().tril(MAX_ANSWER_TOKENS - 1)
        totals = (starts[:, None] + ends).masked_fill(~allowed, -torch.inf)
        if example.unit_of[0] < 0 and scores[0].sum() > totals.max():
            return _NO_ANSWER
        first, last = (int(context[at]) for at in divmod(int(totals.argmax()), len(context)))
        start, end = example.units[example.unit_of[first]].start, example.units[example.unit_of[last]].end
        return AnswerTarget(example.record.texts[self.context_segment][start:end], 1, (start, end), (first, last))

    def named(self, example: Example, label: str) -> Target:
        raise AuditError("--target chooses a class, and this model gives an answer span. Leave it out.")

    def skill(self, examples: Sequence[Example], labels: Sequence[object], probe: Probe) -> Skill | None:
        """The answer shares half of its words with a given one (F1). Chance is near 0."""
        hits = []
        for example in examples:
            texts = example.record.texts
            if answers := [each for each in _strings(example.record.label) if any(each in text for text in texts)]:
                hits.append(max(_f1(example.target.prediction, answer) for answer in answers) >= 0.5)
        return skill_of_hits(hits, 0.0)


def _strings(label: Any) -> Iterator[str]:
    if isinstance(label, dict | list):
        for item in label.values() if isinstance(label, dict) else label:
            yield from _strings(item)
    elif isinstance(label, str):
        yield label


def _f1(one: str, other: str) -> float:
    words = [Counter(text[start:end].lower() for start, end in word_spans(text)) for text in (one, other)]
    return 2 * (words[0] & words[1]).total() / max(1, words[0].total() + words[1].total())
