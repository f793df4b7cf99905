"""What a unit is, and how one is hidden."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from auditor._core.example import Example, ModelInputs
from auditor._data import Record
from auditor._util.causes import Cause
from auditor._util.nouns import Nouns

LONGEST = 16_384  # positions. With no limit to cut it at, a longer input is skipped


class InputKind(ABC):
    nouns: ClassVar[Nouns]
    blank: ClassVar[Cause]  # why a record with nothing in it is skipped
    needs: ClassVar[str]  # tells the user what an audit needs, when no record is usable
    parents: ClassVar[str | None] = None  # what the larger units are called, where units nest
    narrows: ClassVar[bool] = False  # a few of the larger units matter, and those are worth looking into
    unordered: ClassVar[Cause | None] = None  # set if the units do not lie along one line

    @property
    @abstractmethod
    def limit(self) -> int | None:
        """The most positions that the model takes."""

    @property
    @abstractmethod
    def hidings(self) -> Mapping[str, str]:
        """The ways of hiding that the model allows, the default first. Each completes "hidden by"."""

    @property
    def sha256(self) -> str | None:
        """Of the tokenizer, or whatever stands in its place."""
        return None

    @property
    def only_segment(self) -> int | None:
        """The one text of a pair that has units, for a model that reads the two apart."""
        return None

    @abstractmethod
    def encode(self, record: Record, limit: int) -> Example: ...

    @abstractmethod
    def hidden(self, example: Example, keep: np.ndarray, hiding: str) -> ModelInputs:
        """The example with only the units in `keep` (a flag for each) left."""

    @abstractmethod
    def baseline(self, example: Example) -> ModelInputs:
        """The example with every unit masked."""

    def cut_at(self, max_length: int | None) -> int | None:
        return min(filter(None, (max_length, self.limit)), default=None)

    def read(self, record: Record, limit: int | None) -> Example:
        """With no limit, an example that is `truncated` is too long to audit."""
        return self.encode(record, limit or LONGEST)

    def preferring(self, hiding: str) -> "InputKind":
        """With that for its default way of hiding."""
        return self

    def shifted(self, example: Example, share: float) -> list[ModelInputs]:
        """With that share of its last positions masked, or else one; and the same with those moved to the front."""
        raise NotImplementedError  # only a kind with two ways of hiding is asked

    @abstractmethod
    def without(self, example: Example, units: Sequence[int]) -> Record:
        """The record as its user would write it with these units taken out."""

    def spelled(self, example: Example) -> list[str]:
        """The model's own name for each position, or ""."""
        return [""] * example.length

    def variety(self, example: Example, limit: int | None) -> list[Example]:
        """Further examples for the self-checks, if this one alone is too plain for them."""
        return []
