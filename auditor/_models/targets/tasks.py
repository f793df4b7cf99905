"""For each task: which prediction to explain, and how to read it from the model's output."""

import re
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from auditor._core.model import Example
from auditor._core.outputs import log_odds, two_classes

MAX_ANSWER_TOKENS = 30
_ENTITY_TAG = re.compile(r"([BIESLU])(?:[-_](.+))?")


def is_tag_set(labels: tuple[str, ...]) -> bool:
    """Whether the labels are BIO tags, or one of their variants."""
    return "O" in labels and len(labels) > 1 and all(tag == "O" or _ENTITY_TAG.fullmatch(tag) for tag in labels)


def aimed_at_class(example: Example, logits: Tensor, labels: tuple[str, ...]) -> Example:
    best = int(logits.argmax())
    return replace(example, target=best, prediction=labels[best])


@dataclass(frozen=True)
class Task:
    name: str
    labels: tuple[str, ...]
    context_segment: int = 0

    @property
    def per_position(self) -> bool:
        return self.name in ("tokens", "span")

    def aim(self, example: Example, output: Tensor, rng: np.random.Generator) -> Example | str:
        if self.name == "score":
            return replace(example, prediction=f"{output.item():.6g}")
        if self.name == "tokens":
            return self._aim_at_tag(example, output.reshape(example.length, -1).argmax(-1).tolist(), rng)
        if self.name == "span":
            return self._aim_at_answer(example, output.reshape(example.length, 2))
        if self.name == "multi-label":
            best = int(output.argmax())
            return replace(example, target=1, prediction=self.labels[best], focus=((0, best),))
        return aimed_at_class(example, self.logits(example, output[None]), self.labels)

    def logits(self, example: Example, outputs: Tensor) -> Tensor:
        if self.name == "score":
            return outputs
        if self.name == "classes":
            return two_classes(outputs[:, 0]) if outputs.shape[1] == 1 else outputs
        if self.name == "multi-label":
            return two_classes(outputs[:, example.focus[0][1]])
        grid = outputs.reshape(len(outputs), example.length, -1)
        if self.name == "span":
            return _all_hold([log_odds(grid[:, :, end], position) for position, end in example.focus])
        if is_tag_set(self.labels):
            return _all_hold([log_odds(grid[:, position], tag) for position, tag in example.focus])
        return grid[:, example.focus[0][0]]

    def _aim_at_tag(self, example: Example, tags: list[int], rng: np.random.Generator) -> Example | str:
        content = example.content
        first_pieces = content[np.unique(example.unit_of[content], return_index=True)[1]].tolist()
        entities = is_tag_set(self.labels)
        if entities:
            choices = _entities([self.labels[tags[position]] for position in first_pieces])
        else:
            choices = [[unit] for unit in range(len(first_pieces))]
        if not choices:
            return "the model predicts no entity in it"
        units = choices[rng.integers(len(choices))]
        positions = [first_pieces[unit] for unit in units]
        return replace(
            example,
            target=1 if entities else tags[positions[0]],
            prediction=self.labels[tags[positions[0]]],
            target_span=(example.units[units[0]].start, example.units[units[-1]].end),
            focus=tuple((position, tags[position]) for position in positions),
            read_rows=tuple(positions),
        )

    def _aim_at_answer(self, example: Example, scores: Tensor) -> Example | str:
        context = [at for at in example.content if example.units[example.unit_of[at]].segment == self.context_segment]
        if not context:
            return "it has no context"
        starts, ends = scores[context].unbind(-1)
        allowed = torch.ones(len(context), len(context), dtype=torch.bool).triu().tril(MAX_ANSWER_TOKENS - 1)
        totals = (starts[:, None] + ends).masked_fill(~allowed, -torch.inf)
        if example.unit_of[0] < 0 and scores[0].sum() > totals.max():
            return "the model predicts that it has no answer"
        first, last = (int(context[at]) for at in divmod(int(totals.argmax()), len(context)))
        start, end = example.units[example.unit_of[first]].start, example.units[example.unit_of[last]].end
        text = (example.record.text, example.record.pair or "")[self.context_segment]
        return replace(
            example,
            target=1,
            prediction=text[start:end],
            target_span=(start, end),
            focus=((first, 0), (last, 1)),
            read_rows=(first, last),
        )


def _all_hold(parts: list[Tensor]) -> Tensor:
    """Two classes: some part of the prediction changes, or every part (given as log-odds) holds."""
    log_probability = logsigmoid(torch.stack(parts)).sum(0).clamp(max=-1e-300)
    return torch.stack([torch.log(-torch.expm1(log_probability)), log_probability], dim=-1)


def _entities(tags: list[str]) -> list[list[int]]:
    entities: list[list[int]] = []
    open_kind: str | None = None
    for unit, tag in enumerate(tags):
        match = _ENTITY_TAG.fullmatch(tag)
        role, kind = (match[1], match[2] or "") if match else ("O", None)
        if role in "IEL" and kind == open_kind:
            entities[-1].append(unit)
        elif role != "O":
            entities.append([unit])
        open_kind = kind if role in "BI" else None
    return entities
