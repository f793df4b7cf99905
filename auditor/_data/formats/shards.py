"""A folder of files that together hold one table, such as the `datasets` library saves."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from auditor._data.formats.source import unreadable
from auditor._data.formats.table import Row, Table
from auditor._util.errors import AuditError
from auditor._util.paths import SHARD_EXTENSIONS

_HASH = re.compile(r"-[0-9a-f]{16}(?=\.)")  # that the hub adds to the name of each shard


def shards_in(folder: Path) -> list[Path]:
    try:
        entries = sorted((path for path in folder.iterdir() if not path.name.startswith((".", "_"))), key=_in_order)
    except OSError as error:
        raise unreadable(str(folder), error) from error
    # `datasets` leaves the results of `map` beside the data, as cache-*.arrow.
    shards = [path for path in entries if path.suffix in SHARD_EXTENSIONS and not path.name.startswith("cache-")]
    if shards and len({re.sub(r"\d+", "", _HASH.sub("", path.name)) for path in shards}) == 1:
        promised = re.search(r"-of-(\d+)", shards[0].name)
        if promised and int(promised[1]) != len(shards):
            raise AuditError(
                f"{folder} has {len(shards)} of its {int(promised[1])} shards. Copy it again, or name one."
            )
        return shards
    try:
        splits = [path for path in entries if (path / "state.json").is_file()]
    except OSError as error:
        raise unreadable(str(folder), error) from error
    if len(splits) == 1:
        return shards_in(splits[0])
    if splits:
        raise AuditError(f"{folder} holds several splits. Name one: {', '.join(map(str, splits))}.")
    likely = shards or [path for path in entries if {*path.suffixes} & {".jsonl", ".csv", ".tsv", ".xlsx"}]
    example = f", such as {likely[0]}" if likely else ""
    raise AuditError(f"{folder} is a folder, and not one saved data set. Name a data file{example}.")


def _in_order(path: Path) -> list[str | int]:
    """part.2 comes before part.10."""
    return [int(piece) if at % 2 else piece for at, piece in enumerate(re.split(r"([0-9]+)", path.name))]


def joined(shards: Sequence[Table]) -> Table:
    first = shards[0]
    if any(shard.columns != first.columns for shard in shards):
        raise AuditError(f"The files beside {first.name} have different columns. Name one file.")

    def rows_of(columns: Collection[str]) -> Iterator[Row]:
        for shard in shards:
            yield from shard.rows_with(columns)

    words = first.format if len(shards) == 1 else f"{first.format}, {len(shards)} shards"
    return replace(first, format=words, rows=lambda: rows_of(first.columns), rows_of=rows_of)
