"""Tells a file's format from its content. The extension only breaks ties."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from auditor._data.delimited import read_delimited
from auditor._data.json_files import is_json, read_json
from auditor._data.lines import WHOLE_LINE, is_fasttext, read_fasttext, read_lines, read_plain
from auditor._data.names import EVERY_NAME, plain_name
from auditor._data.objects import read_objects
from auditor._data.source import Source, open_source, path_of, sha256_of, split_part
from auditor._data.table import Table
from auditor._data.text_file import TextFile, open_text
from auditor._data.workbook import read_workbook
from auditor._util.errors import AuditError

Data = str | os.PathLike[str] | Iterable[Any]

_COLUMNAR = (b"PAR1\x15", b"ARROW1\0\0", b"\xff\xff\xff\xff")
_NOT_DATA = (
    (rb"version https://git-lfs", "a Git LFS pointer, not the data. Fetch it with `git lfs pull`"),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html[\s>])", "a web page, not the data. Download the raw file"),
    (rb"(\xef\xbb\xbf)?\s*<\?xml", "XML. Save it as CSV or JSON Lines"),
    (rb"\xd0\xcf\x11\xe0", "an old or password-protected Office file. Save it as .xlsx or CSV"),
    (rb"\x80[\x02-\x05]", "a pickle, which could run code and is never read as data. Save it as JSON Lines"),
    (rb"%PDF-", "a PDF. Save its texts as plain text, one to a line"),
    (rb"\x28\xb5\x2f\xfd", "compressed with zstd. Pipe it in: `zstd -dc FILE | auditor check MODEL -`"),
    (rb"(?s).{257}ustar[\0 ]", "a tar archive. Unpack it, and name the data file"),
    (rb"(\xef\xbb\xbf)?```", "wrapped in a Markdown code fence. Remove the ``` lines"),
)


def open_table(data: Data, given: Collection[str] = ()) -> Table:
    """`given` holds the columns that the user asked for, which help to find a header."""
    table = _open(data, given)
    public = EVERY_NAME | {plain_name(name) for name in given if not name.isdecimal()}
    return replace(table, private=frozenset(column for column in table.private if plain_name(column) not in public))


def _open(data: Data, given: Collection[str]) -> Table:
    if not isinstance(data, str | os.PathLike):
        return read_objects(data)
    whole_name = os.fspath(data)
    name, sheet = split_part(whole_name)
    if name != "-" and os.path.isdir(path_of(name)):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        from auditor._data.columnar import read_columnar, shards_in

        shards = [open_source(str(path)) for path in shards_in(path_of(name))]
        return replace(read_columnar(shards), name=name, sha256=sha256_of(shards))
    source = open_source(name)
    table = _read(source, sheet, given)
    words = f"{table.format}, {source.compression}" if source.compression else table.format
    return replace(table, format=words, name=whole_name if sheet else source.name, sha256=sha256_of([source]))


def _read(source: Source, sheet: str | None, given: Collection[str]) -> Table:
    start = source.start(512)
    if start.startswith(b"PK\x03\x04"):
        return read_workbook(source.unpacked(), sheet, given)
    if sheet is not None:
        raise AuditError(f"{source.name} is no workbook, so it has no sheet '{sheet}'. Leave out '#{sheet}'.")
    if start.startswith(_COLUMNAR):
        from auditor._data.columnar import read_columnar  # imports pyarrow, which is slow

        return read_columnar([source.unpacked()])
    for pattern, what in _NOT_DATA:
        if re.match(pattern, start):
            raise AuditError(f"{source.name} is {what}.")
    if start and source.extension in (".parquet", ".arrow", ".xlsx"):
        raise AuditError(f"{source.name} is not the {source.extension} file that its name says. Rename or recopy it.")
    file = open_text(source)
    table = _read_text(file, given)
    return replace(table, notes=file.notes + table.notes)


def _read_text(file: TextFile, given: Collection[str]) -> Table:
    if is_json(file):
        return read_json(file)
    if WHOLE_LINE in given and WHOLE_LINE not in re.split(r'[\t;|,"\r\n]', "".join(file.head[:30]).lower()):
        return read_plain(file)
    if is_fasttext(file):
        return read_fasttext(file)
    return read_delimited(file, given) or read_lines(file, given)
