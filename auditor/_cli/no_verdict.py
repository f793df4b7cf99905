"""Keeps an earlier result from standing in the files of `--junit`, `--markdown` and `--html` for this run's."""

import argparse
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from auditor._render.formats.no_verdict import render_no_verdict
from auditor._results.destinations import check_file
from auditor._results.folder import DEFAULT_FOLDER, is_stream, write_file
from auditor._util.access import data_files
from auditor._util.errors import AuditError
from auditor._util.paths import path_of

UNFINISHED = "The run has not finished: it is still going, or it was killed."
_KINDS = ("junit", "markdown", "html", "card")


class ResultFiles:
    """Read from the bare command line, since that may be the very thing that is wrong."""

    def __init__(self, arguments: Sequence[str]) -> None:
        parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        for kind in _KINDS:
            parser.add_argument(f"--{kind}", nargs="?")
        named, rest = parser.parse_known_args(arguments)
        judges = rest[:1] not in (["explain"], ["fit"], ["train"], ["shortcuts"]) and not {
            "-h",
            "--help",
            "--version",
        } & set(rest)
        self._files = {kind: path_of(name).absolute() for kind, name in vars(named).items() if name and judges}
        # Any other word may name an input.
        words = [word.partition("=")[2] if word.startswith("--") else word for word in rest[1:]] if self._files else []
        words += [word.partition("=")[2] for word in words]  # NAME=FILE
        words = [*words, *(word.rpartition(":")[0] for word in words), DEFAULT_FOLDER, "/dev/stdin"]
        paths = [path_of(word) for word in words if word]
        paths += [file for word in words if "#" in word for file in data_files(word)]
        self._taken = [path.absolute() for path in paths] if self._files else []

    def state(self, message: str) -> None:
        """A file that may not be replaced is left as it is; the command itself refuses it."""
        for kind, path in self._files.items():
            with suppress(AuditError, OSError):
                if not is_stream(path) and (kind in ("junit", "markdown") or path.exists()):
                    self._replace(path, kind, message)

    def _replace(self, path: Path, kind: str, message: str) -> None:
        others = [other for other_kind, other in self._files.items() if other_kind != kind and not path.exists()]
        check_file(path, kind, f"--{kind}", [*self._taken, *others])
        try:
            write_file(path, render_no_verdict(kind, message).encode())
        except AuditError:
            os.truncate(path, 0)  # a full disk must not preserve a pass
