"""A tag for each word. One predicted entity is explained; or one word, if the tags do not mark entities."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from auditor._core.example import Example
from auditor._core.outputs import log_odds
from auditor._core.probe import Probe
from auditor._core.skill import Skill
from auditor._core.target import Target
from auditor._core.task import Task
from auditor._data.labels import match_labels
from auditor._models.targets.shared import all_hold, items_of, skill_of_hits
from auditor._util.causes import Cause

_PLACED = re.compile(r"([BIESLU])[-_](.+)|([BIESLU])", re.IGNORECASE)
_NO_TAG = re.compile(r"\[\w+\]|</?\w+>|_*pad_*|x|-100", re.IGNORECASE)  # for padding, and for a word's later pieces
_NO_ENTITY = Cause("no-entity", "the model predicts no entity in it")


def is_tag_set(labels: Sequence[str]) -> bool:
    """Whether the labels say where an entity begins or goes on, as BIO tags and their variants do."""
    return _has_outside(labels) and any(re.fullmatch(r"(?i)[BI]([-_].+)?", tag) for tag in labels)


def _has_outside(labels: Sequence[str]) -> bool:
    return "O" in labels or "o" in labels


def _roles(labels: Sequence[str]) -> list[tuple[str, str] | None]:
    """Each tag's place in an entity, and that entity's kind. None is outside. Empty if the tags mark no entities."""
    begun = {tag[2:] for tag in labels if re.match(r"(?i)B[-_].", tag)}
    if not _has_outside(labels) and not begun & {tag[2:] for tag in labels if re.match(r"(?i)I[-_].", tag)}:
        return []

    def role(tag: str) -> tuple[str, str] | None:
        if tag in ("O", "o") or _NO_TAG.fullmatch(tag):
            return None
        if placed := _PLACED.fullmatch(tag):
            return (placed[1] or placed[3]).upper(), placed[2] or ""
        return ("I", tag) if _has_outside(labels) else None

    return [role(tag) for tag in labels]


@dataclass(frozen=True)
class TagTarget(Target):
    width: int = 0  # the number of tags
    tags: tuple[int, ...] = ()  # of an entity's words, which must all hold. Empty for one word's choice of tag

    @property
    def reads(self) -> Hashable:
        return self.positions, self.tags

    def logits(self, outputs: Tensor) -> Tensor:
        grid = outputs.unflatten(1, (-1, self.width))
        if not self.tags:
            return grid[:, self.positions[0]]
        return all_hold([log_odds(grid[:, at], tag) for at, tag in zip(self.positions, self.tags, strict=True)])


class Tags(Task):
    name = "tokens"
    per_position = True

    @cached_property
    def _roles(self) -> list[tuple[str, str] | None]:
        return _roles(self.labels)

    def choose(self, example: Example, outputs: Tensor, rng: np.random.Generator) -> Target | Cause:
        tags, content = outputs.reshape(example.length, -1).argmax(-1).tolist(), example.content
        first_pieces = content[np.unique(example.unit_of[content], return_index=True)[1]].tolist()
        if self._roles:
            choices = _entities([self._roles[tags[position]] for position in first_pieces])
        else:
            choices = [[unit] for unit in range(len(first_pieces))]
        if not choices:
            return _NO_ENTITY
        positions = [first_pieces[unit] for unit in choices[rng.integers(len(choices))]]
        return self._target(example, positions, [tags[position] for position in positions])

    def named(self, example: Example, label: str) -> Target:
        """For an entity's first word, since one tag cannot stand for them all."""
        return self._target(example, example.target.positions[:1], [self.labels.index(label)])

    def _target(self, example: Example, positions: Sequence[int], tags: Sequence[int]) -> Target:
        span = example.units[example.unit_of[positions[0]]].start, example.units[example.unit_of[positions[-1]]].end
        index, held = (1, tuple(tags)) if self._roles else (tags[0], ())
        return TagTarget(self.labels[tags[0]], index, span, tuple(positions), width=len(self.labels), tags=held)

    def skill(self, examples: Sequence[Example], labels: Sequence[object], probe: Probe) -> Skill | None:
        """The first word of the explained entity is tagged as one of that kind."""
        listed = (example for example in examples if isinstance(example.record.label, list))
        tagged = [example for example in listed if len(example.record.label) == len(example.record.text.split())]
        match = match_labels([tag for example in tagged for tag in items_of(example.record.label)], self.labels)
        hits, chances = [], []
        for example in tagged if match.classes else ():
            assert example.target.span is not None
            kinds = [
                at if (at := match.class_of(tag)) is None else _kind(self.labels[at]) for tag in example.record.label
            ]
            word = len(example.record.text[: example.target.span[0] + 1].split()) - 1
            hits.append(kinds[word] == _kind(example.target.prediction))
            chances.append(kinds.count(_kind(example.target.prediction)) / len(kinds))
        return skill_of_hits(hits, sum(chances) / max(1, len(chances)))


def _kind(tag: str) -> str:
    return re.sub(r"(?i)^[BIESLU][-_]", "", tag)


def _entities(roles: list[tuple[str, str] | None]) -> list[list[int]]:
    entities: list[list[int]] = []
    open_kind: str | None = None
    for unit, place in enumerate(roles):
        role, kind = place or ("O", None)
        if role in "IEL" and kind == open_kind:
            entities[-1].append(unit)
        elif role != "O":
            entities.append([unit])
        open_kind = kind if role in "BI" else None
    return entities
