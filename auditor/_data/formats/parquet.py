"""Parquet, a few rows at a time."""

from collections.abc import Iterator
from typing import Any

from auditor._data.formats.columnar import read_columnar, rows_at_once
from auditor._data.formats.format import DataFile, Format
from auditor._data.formats.table import Table


def _read(file: DataFile) -> Table | None:
    if not file.start.startswith(b"PAR1\x15"):
        return None
    import pyarrow.parquet as pq

    def batches(raw: Any, columns: list[str]) -> Iterator[Any]:
        with pq.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False) as parquet:
            for number in range(parquet.num_row_groups):
                group = parquet.metadata.row_group(number)
                step = rows_at_once(group.num_rows, group.total_byte_size)
                yield from parquet.iter_batches(step, [number], columns, use_threads=False)

    return read_columnar(file.source, "Parquet", pq.read_schema, batches)


FORMAT = Format(_read, ".parquet")
