"""Parquet and Arrow, as files or as the folders that the `datasets` library saves."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa

from auditor._data.limits import check_width
from auditor._data.source import Source, unreadable
from auditor._data.table import Row, Table
from auditor._util.errors import AuditError

_BATCH_ROWS, _BATCH_BYTES = 1024, 4_000_000


def shards_in(folder: Path) -> list[Path]:
    """The files that together hold one table."""
    try:
        entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "_")))
    except OSError as error:
        raise unreadable(str(folder), error) from error
    # `datasets` leaves the results of `map` beside the data, as cache-*.arrow.
    shards = [path for path in entries if path.suffix in (".arrow", ".parquet") and not path.name.startswith("cache-")]
    if shards and len({re.sub(r"\d+", "", path.name) for path in shards}) == 1:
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
    example = f", such as {(shards or entries)[0]}" if entries else ""
    raise AuditError(f"{folder} is a folder, and not one saved data set. Name a data file{example}.")


def read_columnar(sources: Sequence[Source]) -> Table:
    schemas = [_schema(source) for source in sources]
    schema = schemas[0]
    if any(other.names != schema.names for other in schemas):
        raise AuditError(f"The files beside {sources[0].name} have different columns. Name one file.")
    if len(set(schema.names)) < len(schema.names):
        raise AuditError(f"{sources[0].name} has two columns of the same name. Rename or drop one.")
    check_width(len(schema.names), sources[0].name)

    def rows_of(columns: Collection[str]) -> Iterator[Row]:
        chosen = [name for name in schema.names if name in columns]
        for source in sources:
            with _reading(source):
                for batch in _parquet_batches(source, chosen) if _is_parquet(source) else _arrow_batches(source):
                    step = _step(batch.num_rows, batch.nbytes)
                    for start in range(0, batch.num_rows, step):
                        cells = [_values(batch.column(name).slice(start, step)) for name in chosen]
                        for row in zip(*cells, strict=True):
                            yield dict(zip(chosen, row, strict=False))

    kind = "Parquet" if _is_parquet(sources[0]) else "Arrow"
    words = kind if len(sources) == 1 else f"{kind}, {len(sources)} shards"
    return Table(words, schema.names, lambda: rows_of(schema.names), [], _class_names(schema), rows_of)


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise unreadable(source.name, error) from error


def _native(source: Source) -> pa.NativeFile:
    return pa.OSFile(str(source.content)) if isinstance(source.content, Path) else pa.PythonFile(source.stored(), "r")


def _is_parquet(source: Source) -> bool:
    return source.start(4) == b"PAR1"


def _step(rows: int, size: int) -> int:
    return max(1, min(_BATCH_ROWS, _BATCH_BYTES * rows // max(1, size)))


def _values(column: pa.Array) -> list[object]:
    return (column.cast(pa.string()) if pa.types.is_temporal(column.type) else column).to_pylist()


def _schema(source: Source) -> pa.Schema:
    import pyarrow.parquet as pq

    with _reading(source), source.stored() as file:
        return pq.read_schema(file) if _is_parquet(source) else _arrow_reader(source, file).schema


def _arrow_reader(source: Source, file: object) -> pa.RecordBatchFileReader | pa.RecordBatchStreamReader:
    return pa.ipc.open_file(file) if source.start(6) == b"ARROW1" else pa.ipc.open_stream(file)


def _arrow_batches(source: Source) -> Iterator[pa.RecordBatch]:
    with _native(source) as file:
        reader = _arrow_reader(source, file)
        is_file = isinstance(reader, pa.RecordBatchFileReader)
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            batch.validate(full=True)  # the format trusts its offsets, and a damaged one would crash the process
            yield batch


def _parquet_batches(source: Source, columns: list[str]) -> Iterator[pa.RecordBatch]:
    import pyarrow.parquet as pq

    with _native(source) as raw, pq.ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False) as file:
        for number in range(file.num_row_groups):
            group = file.metadata.row_group(number)
            step = _step(group.num_rows, group.total_byte_size)
            yield from file.iter_batches(step, [number], columns, use_threads=False)


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """The names of each `ClassLabel` column, or list of them."""
    names = {}
    with suppress(KeyError, TypeError, ValueError, AttributeError):  # the metadata is optional
        for column, feature in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
                names[column] = [str(name) for name in inner["names"]]
    return names
