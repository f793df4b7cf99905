"""Extractive question answering. The chance of the predicted start and end is explained."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
from torch import Tensor
from torch.nn.functional import pad

from auditor._core.example import Example
from auditor._core.outputs import log_odds
from auditor._core.probe import Probe
from auditor._core.skill import Skill
from auditor._core.target import Target
from auditor._core.task import Task
from auditor._models.targets.shared import all_hold, skill_of_hits
from auditor._stats.answers import answer_f1, answers_in
from auditor._util.causes import Cause
from auditor._util.errors import AuditError

MAX_ANSWER_TOKENS = 30
_NO_CONTEXT = Cause("no-context", "it has no context", "user")
NO_ANSWER = Cause("no-answer", "the model predicts that it has no answer")


@dataclass(frozen=True)
class AnswerTarget(Target):
    """Its `positions` are the answer's first and last token."""

    strength: float = 0  # its start and end logits, summed
    of_none: float = -inf  # the same for the first token, which stands for "no answer"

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
        # For each start, each of the ends that are near enough.
        totals = starts[:, None] + pad(ends, (0, MAX_ANSWER_TOKENS - 1), value=-inf).unfold(0, MAX_ANSWER_TOKENS, 1)
        begins, further = divmod(int(totals.argmax()), MAX_ANSWER_TOKENS)
        first, last = int(context[begins]), int(context[begins + further])
        if example.offsets is None:
            start, end = example.units[example.unit_of[first]].start, example.units[example.unit_of[last]].end
        else:
            start, end = int(example.offsets[first, 0]), int(example.offsets[last, 1])
        text = example.record.texts[self.context_segment][start:end]
        of_none = float(scores[0].sum()) if example.unit_of[0] < 0 else -inf
        return AnswerTarget(text, 1, (start, end), (first, last), strength=float(totals.max()), of_none=of_none)

    def among(self, targets: Sequence[Target]) -> int | Cause:
        """There is no answer only if every window prefers none to the best."""
        answers = [target for target in targets if isinstance(target, AnswerTarget)]
        best = max(range(len(answers)), key=lambda number: answers[number].strength)
        return NO_ANSWER if min(answer.of_none for answer in answers) > answers[best].strength else best

    def named(self, example: Example, label: str) -> Target:
        raise AuditError("--target chooses a class, and this model gives an answer span. Leave it out.")

    def skill(self, examples: Sequence[Example], labels: Sequence[object], probe: Probe) -> Skill | None:
        """The answer shares half of its words with a given one (F1). Chance is near 0."""
        hits = []
        for example in examples:
            texts = example.record.texts
            if answers := [each for each in answers_in(example.record.label) if any(each in text for text in texts)]:
                hits.append(max(answer_f1(example.target.prediction, answer) for answer in answers) >= 0.5)
        return skill_of_hits(hits, 0.0)
