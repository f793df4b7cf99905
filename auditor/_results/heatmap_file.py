"""The file that `auditor explain --data` writes: a line for each unit, which `--attributions` reads as it is."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from auditor._results.destinations import check_file
from auditor._results.folder import clear_abandoned, is_stream, partial_file
from auditor._results.heatmap_format import FORMAT, SCHEMA
from auditor._util.access import Access
from auditor._util.errors import AuditError

_OF_UNITS = ("segment", "start", "end", "text")
_NO_SCORE: Sequence[Any] = (None,)
_LINES_AT_ONCE = 4096


@dataclass(frozen=True)
class Heatmap:
    """One method's, for one record."""

    row: int
    id: str | None
    method: str
    signed: bool
    units: Sequence[Any]  # empty if it was skipped
    scores: Sequence[float]
    explained: str | None  # the class
    prediction: str | None
    probability: float | None
    target_start: int | None
    target_end: int | None
    truncated: bool
    skipped: str | None


@contextmanager
def writing_heatmaps(path: Path, sha256: str | None, access: Access) -> Iterator[Callable[[Sequence[Heatmap]], None]]:
    """The file takes its place only when the block ends without an error."""
    with _whole_or_not_at_all(path, access) as file:
        if path.suffix.lower() == ".parquet":
            with pq.ParquetWriter(file, SCHEMA, compression="zstd") as writer:
                yield lambda heatmaps: writer.write_table(_table(heatmaps, sha256))
        else:
            yield lambda heatmaps: file.writelines(_json_lines(_table(heatmaps, sha256)))


@contextmanager
def _whole_or_not_at_all(path: Path, access: Access) -> Iterator[IO[bytes]]:
    target = path.resolve()
    try:
        if is_stream(path):
            with path.open("ab") as stream:
                yield stream
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        clear_abandoned(target.parent)
        with partial_file(target.parent, access) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
            check_file(path, "heatmaps", "--out")  # again, since the work may have taken hours
            if sys.platform == "win32":  # it cannot rename an open file
                file.close()
            Path(file.name).replace(target)
    except OSError as error:
        raise AuditError(f"Cannot write {path}: {error.strerror}. Free some space or name another file.") from error


def _table(heatmaps: Sequence[Heatmap], sha256: str | None) -> pa.Table:
    owners = np.repeat(np.arange(len(heatmaps)), [len(each.units) or 1 for each in heatmaps])
    units = [unit for each in heatmaps for unit in each.units or [None]]
    per_line: dict[str, list[Any]] = {name: [unit and getattr(unit, name) for unit in units] for name in _OF_UNITS}
    per_line["score"] = [score for each in heatmaps for score in each.scores or _NO_SCORE]
    of_the_file = {"model_sha256": sha256, "format": FORMAT}

    def column(name: str, kind: pa.DataType) -> pa.Array:
        if name in per_line:
            return pa.array(per_line[name], kind)
        if name in of_the_file:
            return pa.repeat(pa.scalar(of_the_file[name], kind), len(units))
        return pa.array([getattr(each, "explained" if name == "class" else name) for each in heatmaps], kind).take(
            owners
        )

    return pa.table([column(field.name, field.type) for field in SCHEMA], SCHEMA)


def _json_lines(table: pa.Table) -> Iterator[bytes]:
    for batch in table.to_batches(_LINES_AT_ONCE):
        for line in batch.to_pylist():
            yield f"{json.dumps(line)}\n".encode()  # in ASCII, so that no reader finds a line break inside a text
