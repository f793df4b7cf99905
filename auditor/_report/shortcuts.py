"""The public result of `auditor.shortcuts`, and its file."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from auditor._results.destinations import check_file
from auditor._results.folder import write_file
from auditor._results.shortcuts import FILE, Search
from auditor._util.access import PRIVATE, Access
from auditor._util.paths import path_of
from auditor._util.wording import counted


@dataclass(frozen=True, repr=False)
class Shortcuts(Search):
    """What one search found. `table` is the content of shortcuts.parquet, as a `pyarrow.Table`."""

    # Who could read the data, and what the search read. Neither is saved.
    _access: Access = field(default=PRIVATE, compare=False)
    _inputs: tuple[Path, ...] = field(default=(), compare=False)

    def __repr__(self) -> str:
        first = f", first {self.findings[0].phrase!r}" if self.findings else ""
        return f"<Shortcuts: {counted(len(self.findings), 'finding')}{first}>"

    def __str__(self) -> str:
        from auditor._render.formats.terminal.shortcuts import of_shortcuts

        return of_shortcuts(self)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes shortcuts.parquet there, replacing an earlier search's and nothing else."""
        check_destination(folder, self._inputs)
        sink = pa.BufferOutputStream()
        pq.write_table(self.table, sink, compression="zstd")
        write_file(path_of(folder) / FILE, bytes(sink.getvalue()), self._access)


def check_destination(folder: str | os.PathLike[str], inputs: Sequence[Path]) -> None:
    check_file(path_of(folder) / FILE, "shortcuts", "--out", inputs)
