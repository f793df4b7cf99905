"""What a classifier predicts for texts that have been rewritten, cutoffs included."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from auditor._core.example import Example
from auditor._core.outputs import mean_of_samples
from auditor._core.probe import TOO_LONG, Probe
from auditor._core.target import Target
from auditor._data import Record
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.failures import TOKENIZER, ModelFailed, isolating
from auditor._util.splices import gaps

_EMPTY = Cause("unreadable", "the model finds nothing in it to read")
_ROOM = 12  # tokens kept free ahead of the model's limit, so that what is put in is not cut off


@dataclass(frozen=True)
class Reading:
    served: tuple[int, ...]  # the one class that is predicted, or every label that is
    odds: np.ndarray  # each label's log-odds
    margins: np.ndarray  # the same, counted from its cutoff


def texts_of(record: Record) -> tuple[str, ...]:
    return record.texts[: 1 if record.pair is None else 2]


class Rereader:
    """For a task that is `exclusive` or `independent`. None stands for a text that the model cannot read."""

    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.left_out: Counter[Cause] = Counter()

    def encode(self, record: Record, texts: Sequence[str] | None = None) -> Example | None:
        """The record, or these texts in the place of its own. They keep its other columns, and its noise."""
        traits, limit = self.probe.traits, self.probe.limit
        edited = record if texts is None else replace(record, text=texts[0], pair=texts[1] if texts[1:] else None)
        try:
            example = traits.kind.read(edited, limit)
        except AuditError as error:  # a user's vocabulary may refuse a word that it lacks
            self.left_out[error.cause if isinstance(error, ModelFailed) else TOKENIZER] += 1
            return None
        is_too_long = example.length > (traits.longest or example.length) or (example.truncated and not limit)
        if is_too_long or not example.is_readable:
            self.left_out[TOO_LONG if is_too_long else _EMPTY] += 1
            return None
        return replace(example, record=record)

    def knows(self, record: Record, phrase: str) -> bool:
        """Whether its vocabulary covers the phrase. A function of texts cannot say, and is taken to."""
        example = Rereader(self.probe).encode(record, [phrase] * len(texts_of(record)))
        return example is not None and not example.unknown

    def read(self, examples: Sequence[Example | None]) -> list[Reading | None]:
        if not (usable := [each for each in examples if each]):
            return [None] * len(examples)
        outputs = isolating(usable, self.probe.all_outputs)
        self.probe.forget()
        self.left_out.update(each.cause for each in outputs if isinstance(each, ModelFailed))
        good = [each for each in outputs if isinstance(each, Tensor)]
        readings = iter(self._readings(usable[0], torch.stack(good)) if good else ())
        found = (next(readings) if isinstance(each, Tensor) else None for each in outputs)
        return [next(found) if each else None for each in examples]

    def gaps_read(self, example: Example, segment: int) -> list[int]:
        """The places in one of its texts where the model would see a further word."""
        every = gaps(example.record.texts[segment])
        units = [unit for unit in example.units if unit.segment == segment]
        over = len(example.content) + _ROOM - self.probe.limit if self.probe.limit else 0
        if over <= 0 or not units:
            return every
        last = units[-1 - min(over, len(units) // 2)]
        return every[bisect_left(every, units[0].start) : bisect_right(every, last.end)] or every[:1]

    def _readings(self, example: Example, outputs: Tensor) -> list[Reading]:
        """`outputs` is `[rows, samples, numbers]`."""
        task, rng = self.probe.traits.task, self.probe.rng(example)
        if task.independent:
            odds = outputs[:, 0]
            margins = odds + odds.new_tensor([task.named(example, label).offsets[1] for label in task.labels])
            served = [tuple(np.flatnonzero(row > 0).tolist()) for row in margins.numpy()]
        else:

            def chosen(own: Tensor) -> Target:
                target = task.choose(example, own, rng)
                assert isinstance(target, Target)
                return target

            first = chosen(outputs[0])
            logits = mean_of_samples(first.logits(outputs.flatten(0, 1)).unflatten(0, outputs.shape[:2]))
            odds, margins = _all_log_odds(logits), _all_log_odds(first.from_boundary(logits))
            best = [chosen(own).index for own in outputs] if task.cutoffs else logits.argmax(-1).tolist()
            served = [(each,) for each in best]
        return list(map(Reading, served, odds.numpy(), margins.numpy()))


def _all_log_odds(logits: Tensor) -> Tensor:
    """The likeliest class is worked out apart, since its probability may round to 1."""
    logs, best = logits.log_softmax(-1), logits.argmax(-1, keepdim=True)
    rest = logs.scatter(-1, best, -torch.inf).logsumexp(-1, keepdim=True)
    return logs - torch.log1p(-logs.exp()).scatter(-1, best, rest)
