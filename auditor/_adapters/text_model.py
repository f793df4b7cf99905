"""The `Model` for every module that reads token ids."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from auditor._adapters.encoders import PAIR_IDS
from auditor._adapters.tasks import Task
from auditor._model import Edit, Example, Feed, Traits
from auditor._tapping.wiring import BLANK, IDS, Batch, Wiring


def stack(feeds: list[Feed], device: torch.device) -> Batch:
    return {name: torch.from_numpy(np.stack([feed[name] for feed in feeds])).to(device) for name in feeds[0]}


def at_positions(feed: Feed, positions: np.ndarray) -> Feed:
    return {name: values if name == PAIR_IDS else values[positions] for name, values in feed.items()}


def masked(feed: Feed, positions: np.ndarray, mask_id: int | None) -> Feed:
    """With no mask id, the embeddings are zeroed instead."""
    if mask_id is None:
        return {**feed, BLANK: positions}
    return {**feed, IDS: np.where(positions, mask_id, feed[IDS])}


def one_token(feed: Feed, token: int, blank: bool) -> Feed:
    """Stands in for an empty input, on which most modules raise."""
    single = {**at_positions(feed, np.zeros(1, dtype=int)), IDS: np.array([token])}
    return {**single, BLANK: np.ones(1, dtype=bool)} if blank else single


class _Enough(BaseException):
    """Ends a forward pass early. Not an `Exception`, which the model might catch."""


@dataclass(frozen=True)
class TextModel:
    traits: Traits
    wiring: Wiring
    task: Task
    device: torch.device
    read_out: str  # which rows of the last layer the head reads: first, last, words or mean
    takes_log: bool  # the output is probabilities, and the logits behind them were not found
    mask_id: int | None
    baseline_id: int | None
    empty: tuple[int, bool]  # arguments of `one_token`

    def hidden(self, example: Example, keep: np.ndarray) -> Feed:
        kept = np.append(keep, True)[example.unit_of]  # a special token's -1 picks the added True
        if self.traits.hide == "mask":
            return example.feed if kept.all() else masked(example.feed, ~kept, self.mask_id)
        return at_positions(example.feed, kept) if kept.any() else one_token(example.feed, *self.empty)

    def baseline(self, example: Example) -> Feed:
        return masked(example.feed, example.unit_of >= 0, self.baseline_id)

    def forward(self, feeds: list[Feed], edit: Edit | None = None) -> Tensor:
        outputs = self.wiring.run(stack(feeds, self.device), edit).cpu().double()
        return self._logits_of(outputs) if self.takes_log else outputs

    def embeddings(self, feed: Feed) -> tuple[Tensor, ...]:
        found = []

        def keep(number: int, embedded: Tensor) -> Tensor:
            found.append(embedded.detach())
            if number == len(self.wiring.lookups) - 1:
                raise _Enough
            return embedded

        with suppress(_Enough):
            self.forward([feed], Edit(keep))
        return tuple(found)

    def aim(self, example: Example, output: Tensor, rng: np.random.Generator) -> Example | str:
        rows: Any = {"first": [0], "last": [example.length - 1], "words": example.content.tolist()}
        read_rows = tuple(rows.get(self.read_out, range(example.length)))
        return self.task.aim(replace(example, read_rows=read_rows), output, rng)

    def logits(self, example: Example, outputs: Tensor) -> Tensor:
        return self.task.logits(example, outputs)

    def prefix(self, feed: Feed, site: int) -> Any:
        return self.wiring.record(stack([feed], self.device)) if site == len(self.wiring.sites) - 1 else None

    def _logits_of(self, probabilities: Tensor) -> Tensor:
        limits = torch.finfo(torch.float32)
        if probabilities.shape[1] == 1 or self.task.name == "multi-label":
            return probabilities.clamp(limits.tiny, 1 - limits.eps / 2).logit()
        return probabilities.clamp(min=limits.tiny).log()
