"""A folder of files that together hold one table, such as the `datasets` library saves."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from auditor._data.formats.source import unreadable
from auditor._data.formats.table import Row, Table
from auditor._data.names import plain_name
from auditor._util.errors import AuditError
from auditor._util.paths import SHARD_EXTENSIONS

# That the hub, Spark or pyarrow adds to the name of each shard.
_HASH = re.compile(r"(?<![0-9a-z])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{8,})(?![0-9a-z])")
_PARTITION = re.compile(r"([^=]+)=(.*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def shards_in(folder: Path) -> list[Path]:
    try:
        entries = sorted((path for path in folder.iterdir() if not path.name.startswith((".", "_"))), key=_in_order)
        folders = [path for path in entries if path.is_dir()]
        splits = [path for path in folders if (path / "state.json").is_file()]
    except OSError as error:
        raise unreadable(str(folder), error) from error
    # `datasets` leaves the results of `map` beside the data, as cache-*.arrow.
    shards = [path for path in entries if path.suffix in SHARD_EXTENSIONS and not path.name.startswith("cache-")]
    shards = [path for path in shards if path not in folders]
    if partitions := [path for path in folders if _PARTITION.fullmatch(path.name)]:
        return _partitioned(folder, partitions, shards)
    if shards and len({re.sub(r"\d+", "", _HASH.sub("", path.name)) for path in shards}) == 1:
        promised = re.search(r"-of-(\d+)", shards[0].name)
        if promised and int(promised[1]) != len(shards):
            raise AuditError(
                f"{folder} has {len(shards)} of its {int(promised[1])} shards. Copy it again, or name one."
            )
        return shards
    if len(splits) == 1:
        return shards_in(splits[0])
    if splits:
        raise AuditError(f"{folder} holds several splits. Name one: {', '.join(map(str, splits))}.")
    if sum("-of-" in path.name for path in shards) > 1:
        raise AuditError(
            f"{folder} holds the shards of several splits. Name one file, such as {shards[0]}, "
            "or put one split's shards in a folder of their own."
        )
    likely = shards or [path for path in entries if {*path.suffixes} & {".jsonl", ".csv", ".tsv", ".xlsx"}]
    likely = likely or [path for path in folders if path.name == "data"]  # as in a repository of the hub
    example = f", such as {likely[0]}" if likely else ""
    raise AuditError(f"{folder} is a folder, and not one saved data set. Name a data file{example}.")


def _partitioned(folder: Path, partitions: Sequence[Path], beside: Sequence[Path]) -> list[Path]:
    """Hive's layout: a folder named column=value for each value."""
    columns = {path.name.partition("=")[0] for path in partitions}
    if beside or len(columns) > 1:
        raise AuditError(f"{folder} mixes partitions (column=value) with other data. Move that elsewhere.")
    if len(partitions) > 1 and plain_name(column := columns.pop()) == "split":
        raise AuditError(f"{folder} holds several splits. Name one of its folders, {column}=...")
    return [shard for partition in partitions for shard in shards_in(partition)]


def partition_cells(shard: Path, folder: Path) -> dict[str, str | None]:
    found = filter(None, map(_PARTITION.fullmatch, shard.relative_to(folder).parts[:-1]))
    return {unquote(each[1]): None if each[2] == _NO_VALUE else unquote(each[2]) for each in found}


def with_cells(table: Table, cells: Mapping[str, str | None]) -> Table:
    """With these in every row, unless it has such a column already."""
    if not (added := {column: cell for column, cell in cells.items() if column not in table.columns}):
        return table

    def rows_of(columns: Collection[str]) -> Iterator[Row]:
        own = [column for column in columns if column not in added] or table.columns[:1]
        return ({**row, **added} for row in table.rows_with(own))

    return replace(table, columns=[*table.columns, *added], rows=lambda: rows_of(table.columns), rows_of=rows_of)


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
