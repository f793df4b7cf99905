"""One input to a model, as the user's file gave it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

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
    group: str | None = None  # the question that it is a candidate answer to
    series: np.ndarray | None = field(default=None, compare=False)  # steps by variables; NaN where missing

    @cached_property
    def key(self) -> str:
        if self.series is None:
            return key_of(self.text, self.pair)
        # One spelling of NaN, and of zero.
        return digest(self.series.shape, (np.nan_to_num(self.series, nan=np.inf) + 0).tobytes().hex()).hex()

    @property
    def texts(self) -> tuple[str, str]:
        return self.text, self.pair or ""

    @property
    def is_blank(self) -> bool:
        return not self.text or self.text.isspace() if self.series is None else bool(np.isnan(self.series).all())


@dataclass(frozen=True)
class Variables:
    """The columns of a data set's series."""

    count: int
    names: tuple[str, ...] | None
    first_record: int  # that has them; for messages


@dataclass(frozen=True)
class SeriesSource:
    variables: Variables
    columns: str  # where the series are, in words
    label: str | None
    records: Callable[[], Iterator[Record]]


def key_of(text: str, pair: str | None) -> str:
    """Identifies the input in any file. Spacing is left out, since file formats change it."""
    return (digest(_respaced(text)) if pair is None else digest(_respaced(text), _respaced(pair))).hex()


def _respaced(text: str) -> str:
    # The space is the only printable whitespace, so most texts need no splitting.
    return text.strip() if text.isprintable() and "  " not in text else " ".join(text.split())
