"""Prints a report, and writes the files that `--html`, `--markdown` and `--junit` ask for."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from auditor._cli.exits import printing
from auditor._errors import AuditError
from auditor._folder import MANIFEST, check_file_writable, write_file

if TYPE_CHECKING:
    from auditor._report import Report

Wanted = Mapping[str, str | None]  # "html", "markdown" or "junit" -> the file, if one was asked for


def check_renderings(wanted: Wanted, folder: str, inputs: Iterable[str | None] = ()) -> None:
    """Refuses, before the work, a file that cannot be written or that would replace something needed."""
    taken = {Path(name).resolve() for name in (folder, *inputs) if name}
    for kind, name in wanted.items():
        if name is not None:
            path = Path(name).resolve()
            if path in taken or path.name == MANIFEST or path.suffix == ".parquet":
                raise AuditError(f"--{kind} {name} would replace an input or another output. Name another file.")
            check_file_writable(Path(name))
            taken.add(path)


def show(report: "Report", wanted: Wanted, as_json: bool, folder: str) -> None:
    from auditor._render import as_json as json_rendering
    from auditor._render import terminal

    for kind, name in wanted.items():
        if name is not None:
            render = getattr(import_module(f"auditor._render.{kind}"), f"render_{kind}")
            write_file(Path(name), render(report).encode(errors="backslashreplace"))
    with printing():
        print(json_rendering.as_json(report) if as_json else terminal.rendered(report, saved_in=folder))
