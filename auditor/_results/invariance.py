"""invariance.parquet: what each edit of the irrelevant words did. It holds the user's list, and no text of the data."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

_TEXT, _REAL, _WHOLE = pa.string(), pa.float64(), pa.int64()
_SCHEMA = pa.schema(
    {"words": pa.list_(_TEXT), "edit": _TEXT, "member": _TEXT, "segment": _WHOLE}
    | {"changed": _REAL, "low": _REAL, "high": _REAL, "n": _WHOLE, "untested": _TEXT, "decides": pa.bool_()}
)
_NAMED = 3


@dataclass(frozen=True)
class Edited:
    words: tuple[str, ...]  # the line of the list
    edit: str | None = None  # "add", "remove" or "swap". None for a word that could not be used
    member: str | None = None  # the one word of the line that this row is about
    segment: int | None = None  # the text of a pair that it was added to
    changed: float | None = None  # the share of predictions
    low: float | None = None
    high: float | None = None
    n: int = 0
    untested: str | None = None  # why it cannot count as a pass
    decides: bool = True  # else it has few texts, and another edit of the same word speaks for it

    @property
    def subject(self) -> str:
        names = [self.member] if self.member and not self.edit else self.words
        return "'" + ", ".join([*names[:_NAMED], *["..."] * (len(names) > _NAMED)]) + "'"

    @property
    def action(self) -> str:
        """It opens a sentence."""
        if self.edit == "swap":
            return f"Swapping '{self.member}' with the rest of its line" if self.member else f"Swapping {self.subject}"
        where = "" if self.segment is None else f" to the {('first', 'second')[self.segment]} text"
        return {"add": f"Adding {self.subject}{where}", "remove": f"Removing {self.subject}"}.get(
            self.edit or "", self.subject
        )


def invariance_table(rows: Iterable[Edited]) -> pa.Table:
    return pa.Table.from_pylist(list(map(vars, rows)), _SCHEMA)


def edits_in(table: pa.Table) -> list[Edited]:
    """The worst first."""
    return [Edited(**row | {"words": tuple(row["words"])}) for row in table.select(_SCHEMA.names).to_pylist()]
