"""One input to a model, as the user's file gave it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from auditor._util.seeds import digest


@dataclass(frozen=True)
class Fields:
    """Which columns hold what: a name or a 1-based number. None means "detect it"."""

    text: str | None = None
    pair: str | None = None
    label: str | None = None


@dataclass(frozen=True)
class Record:
    row: int  # counted from 1
    text: str
    pair: str | None = None
    label: Any = None
    id: str | None = None
    rationale: tuple[tuple[int, int, int], ...] = ()  # what people marked: (segment, start, end)
    copies: int = 1  # records in the file with this input, this one included
    votes: tuple[tuple[Any, int], ...] = ()  # if there are copies, each of their labels with its count
    # Its place in the drawing order: an exponential variable, whose rate makes repeated inputs come sooner.
    arrival: float = 0
    rate: int = 1
    group: str | None = None  # the question that it is a candidate answer to
    columns: Mapping[str, Any] = field(default_factory=dict, hash=False)  # other cells, by the name asked for
    given: Mapping[str, Any] = field(default_factory=dict, hash=False)  # other cells that the model reads, by name

    @cached_property
    def key(self) -> str:
        """Stored baselines hold these, so they must never change."""
        key = key_of(self.text, self.pair)
        return digest(key, ascii(_spelled(sorted(self.given.items())))).hex() if self.given else key

    @property
    def texts(self) -> tuple[str, str]:
        return self.text, self.pair or ""

    @property
    def told_apart_by(self) -> list[object]:
        """From another record for which the model is given the same tokens."""
        return list(self.given.values())

    @property
    def shown_text(self) -> str | None:
        """What a report stores as its text."""
        return self.text

    @property
    def is_blank(self) -> bool:
        return not self.text or self.text.isspace()

    @property
    def size(self) -> int:
        """In characters, or what weighs as much."""
        cells = _weight(self.label) + sum(32 + _weight(cell) for cell in (*self.columns.values(), *self.given.values()))
        return len(self.text) + len(self.pair or "") + len(self.id or "") + cells + 32 * len(self.rationale)

    @property
    def precedence(self) -> tuple[Any, ...]:
        """Of the copies of one input, the least stands for all. Where they are in the file has no part in it."""
        beside = self.id or "", self.group or "", ascii(self.columns)
        return not self.rationale, *self.texts, self.rationale, *beside


def _spelled(cell: Any) -> Any:
    """One spelling for 3 and 3.0, since file formats change it."""
    if isinstance(cell, list | tuple):
        return [_spelled(item) for item in cell]
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _weight(cell: Any) -> int:
    return len(cell) if isinstance(cell, str | bytes) else 8 * len(str(cell)) if isinstance(cell, list | dict) else 0


def key_of(text: str, pair: str | None) -> str:
    """Identifies the input in any file. Spacing is left out, since file formats change it."""
    return (digest(_respaced(text)) if pair is None else digest(_respaced(text), _respaced(pair))).hex()


def _respaced(text: str) -> str:
    # The space is the only printable whitespace, so most texts need no splitting.
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())
