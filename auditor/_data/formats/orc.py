"""ORC, a stripe at a time."""

import os
from collections.abc import Iterator
from typing import Any

from auditor._data.formats.columnar import read_columnar
from auditor._data.formats.format import DataFile, Format
from auditor._data.formats.table import Table

_ENDING = b"\x82\xf4\x03\x03ORC"  # before the last byte. The start proves nothing: a header may begin with ORCID


def _read(file: DataFile) -> Table | None:
    if not file.start.startswith(b"ORC"):
        return None
    source = file.source.unpacked()
    with source.stored() as raw:
        raw.seek(max(0, raw.seek(0, os.SEEK_END) - len(_ENDING) - 1))
        if raw.read(len(_ENDING)) != _ENDING:
            return None
    from pyarrow.orc import ORCFile

    def batches(raw: Any, columns: list[str]) -> Iterator[Any]:
        orc = ORCFile(raw)
        for number in range(orc.nstripes):
            batch = orc.read_stripe(number)  # every column, since it would take a dot in a name for a path
            batch.validate(full=True)
            yield batch

    return read_columnar(source, "ORC", lambda raw: ORCFile(raw).schema, batches)


FORMAT = Format(_read, ".orc")
