"""What the formats that pyarrow reads have in common. It is slow to import, so they do that only when they must."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from auditor._data.formats.source import Source, unreadable
from auditor._data.formats.table import Row, Table
from auditor._data.limits import check_width
from auditor._util.errors import AuditError

if TYPE_CHECKING:
    import pyarrow as pa

_BATCH_ROWS, _BATCH_BYTES = 1024, 4_000_000


def read_columnar(
    source: Source,
    format: str,
    schema_in: Callable[[pa.NativeFile], pa.Schema],
    batches_in: Callable[[pa.NativeFile, list[str]], Iterator[pa.RecordBatch]],
) -> Table:
    """`batches_in` is told which columns are needed."""
    source = source.unpacked()
    with _opened(source) as file:
        schema = schema_in(file)
        names = schema.names
    if len(set(names)) < len(names):
        raise AuditError(f"{source.name} has two columns of the same name. Rename or drop one.")
    check_width(len(names), source.name)

    def rows_of(columns: Collection[str]) -> Iterator[Row]:
        chosen = [name for name in names if name in columns]
        with _opened(source) as file:
            for batch in batches_in(file, chosen):
                step = rows_at_once(batch.num_rows, batch.nbytes)
                for start in range(0, batch.num_rows, step):
                    cells = [_values(batch.column(name).slice(start, step)) for name in chosen]
                    for row in zip(*cells, strict=True):
                        yield dict(zip(chosen, row, strict=False))

    return Table(format, names, lambda: rows_of(names), [], _class_names(schema), rows_of)


def rows_at_once(rows: int, size: int) -> int:
    return max(1, min(_BATCH_ROWS, _BATCH_BYTES * rows // max(1, size)))


@contextmanager
def _opened(source: Source) -> Iterator[pa.NativeFile]:
    import pyarrow as pa

    on_disk = isinstance(source.content, Path)
    try:
        with pa.OSFile(os.fsencode(str(source.content))) if on_disk else pa.PythonFile(source.stored(), "r") as file:
            yield file
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise unreadable(source.name, error) from error


def _values(column: pa.Array) -> list[object]:
    import pyarrow as pa

    return (column.cast(pa.string()) if pa.types.is_temporal(column.type) else column).to_pylist()


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """The names of each `ClassLabel` column, or list of them."""
    names = {}
    with suppress(KeyError, TypeError, ValueError, AttributeError):  # the metadata is optional
        for column, feature in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
                names[column] = [str(name) for name in inner["names"]]
    return names
