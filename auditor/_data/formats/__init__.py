"""Reads any file into a `Table`. Its content tells the format, and the extension only breaks ties."""

import hashlib
import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from importlib import import_module
from typing import Any

from auditor._data.formats.format import DataFile, Format
from auditor._data.formats.objects import read_objects
from auditor._data.formats.shards import joined, partition_cells, shards_in, with_cells
from auditor._data.formats.source import Source, open_source, sha256_of
from auditor._data.formats.table import Table
from auditor._data.names import EVERY_NAME, plain_name
from auditor._util.errors import AuditError
from auditor._util.paths import path_of, split_part

Data = str | os.PathLike[str] | Iterable[Any]

# Each is a module here with a FORMAT. The first that recognises a file reads it.
_MODULES = (
    "workbook",
    "parquet",
    "arrow",
    "orc",
    "not_data",
    # Text, from here on:
    "json_files",
    "plain",
    "fasttext",
    "conll",
    "delimited",
    "lines",
)
_FORMATS: list[Format] = [import_module(f"{__name__}.{module}").FORMAT for module in _MODULES]


def open_table(data: Data, given: Collection[str] = ()) -> Table:
    """`given` holds the columns that the user asked for, which help to find a header."""
    table = _open(os.fspath(data), given) if isinstance(data, str | os.PathLike) else read_objects(data)
    public = EVERY_NAME | {plain_name(name) for name in given if not name.isdecimal()}
    asked = {plain_name(name) for name in given}
    table.require(column for column in table.faults if plain_name(column) in asked)
    return replace(table, private=frozenset(column for column in table.private if plain_name(column) not in public))


def _open(whole_name: str, given: Collection[str]) -> Table:
    name, sheet = split_part(whole_name)
    if name != "-" and os.path.isdir(path_of(name)):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        return _read_folder(name, given)
    source = open_source(name)
    table = _read(source, given, sheet)
    return replace(table, name=whole_name if sheet else source.name, sha256=sha256_of([source]))


def _read_folder(name: str, given: Collection[str]) -> Table:
    paths = shards_in(path_of(name))
    shards, cells = [open_source(str(path)) for path in paths], [partition_cells(path, path_of(name)) for path in paths]
    table = joined([with_cells(_read(shard, given), own) for shard, own in zip(shards, cells, strict=True)])
    sha256 = sha256_of(shards)
    if any(cells):  # the folders' names are data too
        sha256 = hashlib.sha256(ascii((sha256, cells)).encode()).hexdigest()
    return replace(table, name=name, sha256=sha256)


def _read(source: Source, given: Collection[str], sheet: str | None = None) -> Table:
    file = DataFile(source, given, sheet, any(source.extension == known.binary_extension for known in _FORMATS))
    for candidate in _FORMATS:
        if (sheet is None or candidate.has_sheets) and (table := candidate.read(file)):
            words = f"{table.format}, {source.compression}" if source.compression else table.format
            return replace(table, format=words, name=source.name, notes=file.notes + table.notes)
    # The last format takes any text, so only a sheet can be left over.
    raise AuditError(f"{source.name} is no workbook, so it has no sheet '{sheet}'. Leave out '#{sheet}'.")
