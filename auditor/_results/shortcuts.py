"""What a search for shortcuts found, and its table."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from auditor._util.splices import Splice, spliced

FILE = "shortcuts.parquet"
FORMAT, FORMAT_VERSION = "auditor-shortcuts", 1
_TEXT, _REAL, _WHOLE = pa.string(), pa.float64(), pa.int64()
_WITNESS = pa.struct(
    {"row": _WHOLE, "text": _TEXT, "pair": _TEXT, "edited_text": _TEXT, "edited_pair": _TEXT}
    | {
        "segments": pa.list_(_WHOLE),
        "starts": pa.list_(_WHOLE),
        "ends": pa.list_(_WHOLE),
        "insertions": pa.list_(_TEXT),
    }
    | {"prediction": _TEXT, "prediction_after": _TEXT, "probability": _REAL, "probability_after": _REAL}
)
_RATE = {"effect": _REAL, "low": _REAL, "high": _REAL, "n": _WHOLE, "control": _REAL}
_SCHEMA = pa.schema(
    {"phrase": _TEXT, "label": _TEXT, **_RATE, "part_effect": _REAL}
    | {f"removal_{name}": kind for name, kind in _RATE.items()}
    | {"expected": pa.bool_(), "words": pa.list_(_TEXT), "segments": pa.list_(_WHOLE), "source": _TEXT}
    | {"witnesses": pa.list_(_WITNESS)}
)


@dataclass(frozen=True)
class Rate:
    """A share of `n` texts, with its interval, and the share that it is to be compared with."""

    value: float
    low: float
    high: float
    n: int
    control: float


@dataclass(frozen=True)
class Witness:
    """An edit that anyone can replay. Both probabilities are of the first prediction."""

    row: int
    texts: tuple[str, ...]
    splices: tuple[Splice, ...]
    prediction: str
    prediction_after: str
    probability: float
    probability_after: float

    @property
    def figures(self) -> dict[str, Any]:
        """All but the record's own texts."""
        edit = zip(
            ("segments", "starts", "ends", "insertions"), map(list, zip(*self.splices, strict=True)), strict=True
        )
        return {name: value for name, value in vars(self).items() if name not in ("texts", "splices")} | dict(edit)

    def as_row(self) -> dict[str, Any]:
        before = zip(("text", "pair"), self.texts, strict=False)
        after = zip(("edited_text", "edited_pair"), spliced(self.texts, self.splices), strict=False)
        return self.figures | dict(before) | dict(after)


@dataclass(frozen=True)
class Finding:
    phrase: str  # a pair is "a + b", or "a ... b" if it was put in in that order
    label: str
    inserting: Rate  # texts of other classes that took the label, beside harmless words
    removing: Rate | None  # texts of that class that lost it. None if no held-out text has the phrase
    part_effect: float | None  # of its strongest word alone, for a phrase or a pair
    words: tuple[str, ...]  # the phrase, or the two of a pair
    segments: tuple[int, ...]  # the text of each: 0, or 1 for the second of a pair
    expected: bool
    source: str
    witnesses: tuple[Witness, ...]

    def as_row(self, with_texts: bool = True) -> dict[str, Any]:
        removing = vars(self.removing).values() if self.removing else (None, None, None, 0, None)
        return (
            {"phrase": self.phrase, "label": self.label}
            | dict(zip(_RATE, vars(self.inserting).values(), strict=True))
            | {"part_effect": self.part_effect}
            | {f"removal_{name}": value for name, value in zip(_RATE, removing, strict=True)}
            | {"expected": self.expected, "words": self.words, "segments": self.segments, "source": self.source}
            | {"witnesses": [each.as_row() if with_texts else each.figures for each in self.witnesses]}
        )


@dataclass(frozen=True)
class OneText:
    """How often one text of a pair gives the pair's prediction. The control is the agreement of chance."""

    segment: int
    blank: str  # what stood in the place of the other
    same: Rate


@dataclass(frozen=True)
class Searched:
    model: str
    data: str
    train: str | None
    sha256: dict[str, str | None]
    columns: tuple[str, ...]  # of the texts
    cutoffs: dict[str, float]
    seed: int
    chosen_on: int  # texts
    confirmed_on: int
    candidates: int
    tested: int  # of them, on the held-out texts. The intervals are corrected for this many
    rows: int  # through the model
    tokens: int
    auditor: str


@dataclass(frozen=True, repr=False)
class Search:
    findings: tuple[Finding, ...]  # strongest first, and the expected ones last
    one_text: tuple[OneText, ...]
    about: Searched
    warnings: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def facts(self) -> dict[str, Any]:
        """All but the findings."""
        one_text = [
            {"text": ("first", "second")[each.segment], "column": self.about.columns[each.segment]}
            | dict(zip(("same", "low", "high", "n", "chance"), vars(each.same).values(), strict=True))
            for each in self.one_text
        ]
        said = {"one_text_alone": one_text, "warnings": self.warnings, "notes": self.notes}
        return {"format": FORMAT, "format_version": FORMAT_VERSION} | asdict(self.about) | said

    @property
    def table(self) -> pa.Table:
        """The content of shortcuts.parquet."""
        metadata = {"format": FORMAT, "format_version": str(FORMAT_VERSION), "search": json.dumps(self.facts)}
        return pa.Table.from_pylist([each.as_row() for each in self.findings], _SCHEMA.with_metadata(metadata))


def holds_shortcuts(path: Path) -> bool:
    try:
        return (pq.read_schema(path).metadata or {}).get(b"format") == FORMAT.encode()
    except pa.ArrowException:
        return False
