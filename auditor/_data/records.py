"""One input to a model, as the user's file gave it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from auditor._seeds import digest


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

    @cached_property
    def key(self) -> str:
        return key_of(self.text, self.pair)


def key_of(text: str, pair: str | None) -> str:
    """Identifies the input in any file. Spacing is left out, since file formats change it."""
    return (digest(_respaced(text)) if pair is None else digest(_respaced(text), _respaced(pair))).hex()


def _respaced(text: str) -> str:
    # The space is the only printable whitespace, so most texts need no splitting.
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())
