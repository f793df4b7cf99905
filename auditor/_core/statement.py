"""A generated answer, and one statement of it as a target."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from math import log
from typing import NamedTuple

import numpy as np
from torch import Tensor

from auditor._core.example import Example
from auditor._core.outputs import Effect
from auditor._core.target import Target

MOST_STATEMENTS = 64  # the width of a row's `logits`, which are each statement's log-probability
SURVIVES = log(2)  # a statement that loses less than this keeps over half its probability
KEY_FACT = log(20)  # one wrong name or number costs more than this, however long the statement
SLIGHT = 0.1  # as a share
_NOISE = 1e-4  # of a log-probability, between two ways of computing it


class Said(NamedTuple):
    text: str  # without its markers
    span: tuple[int, int]  # in the answer as it was served
    cited: tuple[int, ...]  # documents' numbers, from 1
    tokens: tuple[int, int]  # among the answer's ids


@dataclass(frozen=True)
class Answer:
    text: str  # as it was served
    ids: tuple[int, ...]  # of the text without its markers
    statements: tuple[Said, ...]
    cites_as_a_whole: bool  # no statement has citations of its own
    is_cut: bool = False  # the model had not finished it
    # Each statement's log-probability: with the sources, with none, and with one that is about something else.
    whole: tuple[float, ...] = ()
    unsourced: tuple[float, ...] = ()
    unrelated: tuple[float, ...] = ()

    @property
    def targets(self) -> tuple["Statement", ...]:
        return tuple(
            Statement(self.text, number, said.span, tuple(range(said.tokens[1] - said.tokens[0])), answer=self)
            for number, said in enumerate(self.statements)
        )


@dataclass(frozen=True, kw_only=True)
class Statement(Target):
    """It is explained given those before it. Its `positions` count its own tokens."""

    answer: Answer = field(hash=False)

    @property
    def own(self) -> Said:
        return self.answer.statements[self.index]

    @property
    def number(self) -> int:
        return self.index + 1

    @property
    def wording(self) -> str:
        return self.own.text

    @property
    def fall(self) -> float:
        """How much of its log-probability it owes to these sources, or 0. Every change is measured against this."""
        answer, number = self.answer, self.index
        owed = answer.whole[number] - max(answer.unsourced[number], answer.unrelated[number])
        # Any change of the prompt moves an unlikely statement by some part of its log-probability.
        return owed if owed >= min(KEY_FACT, max(SURVIVES, SLIGHT * -answer.whole[number])) else 0.0

    @property
    def is_from_memory(self) -> bool:
        return not self.fall

    @property
    def reads(self) -> Hashable:
        return self.answer.ids, tuple(said.tokens for said in self.answer.statements)

    @property
    def siblings(self) -> tuple[Target, ...]:
        return self.answer.targets

    def value(self, logits: Tensor) -> Tensor:
        return logits[..., self.index]

    def from_boundary(self, logits: Tensor) -> Tensor:
        return logits - (self.answer.whole[self.index] - self.fall)

    def probability_at(self, value: Tensor) -> float:
        return float(value.exp())

    def contenders(self, logits: Tensor) -> int:
        return 2

    def effect(self, logits: Tensor, reference: Tensor) -> Effect:
        """A long statement's probability is next to nothing either way, so the drop is a share of the fall."""
        shift, scale = (self.value(logits) - self.value(reference)).numpy(), max(self.fall, SURVIVES)
        drop = np.clip(-shift / scale, -1, 1)
        return Effect(shift, drop, np.abs(drop), np.full_like(drop, _NOISE / scale))


def statement_of(example: Example) -> Statement:
    assert isinstance(example.target, Statement)
    return example.target
