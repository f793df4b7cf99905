"""Arrow, as a file or as a stream."""

from collections.abc import Iterator
from typing import Any

from auditor._data.formats.columnar import read_columnar
from auditor._data.formats.format import DataFile, Format
from auditor._data.formats.table import Table

_FILE, _STREAM = b"ARROW1\0\0", b"\xff\xff\xff\xff"


def _read(file: DataFile) -> Table | None:
    if not file.start.startswith((_FILE, _STREAM)):
        return None
    from pyarrow import ipc

    is_file = file.start.startswith(_FILE)
    reader_of = ipc.open_file if is_file else ipc.open_stream

    def batches(raw: Any, columns: list[str]) -> Iterator[Any]:
        reader = reader_of(raw)
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            batch.validate(full=True)  # the format trusts its offsets, and a damaged one would crash the process
            yield batch

    return read_columnar(file.source, "Arrow", lambda raw: reader_of(raw).schema, batches)


FORMAT = Format(_read, ".arrow")
