"""Prints a report, and writes the files that `--html`, `--markdown` and `--junit` ask for."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from auditor._cli.exits import printing
from auditor._results.destinations import check_file, path_of, write_output
from auditor._util.access import PUBLIC, Access

if TYPE_CHECKING:
    from auditor._report.report import Report

Wanted = Mapping[str, str | None]  # "html", "markdown" or "junit" -> the file, if one was asked for


def check_renderings(wanted: Wanted, taken: Iterable[Path]) -> None:
    """`taken` holds the run's inputs and its folder."""
    taken = list(taken)
    for kind, name in wanted.items():
        if name is not None:
            check_file(path_of(name), kind, f"--{kind}", taken)
            taken.append(path_of(name))


def write_rendering(kind: str, name: str, content: str, access: Access = PUBLIC) -> None:
    """Of the three kinds, only a page holds texts."""
    encoded = content.encode(errors="backslashreplace")
    write_output(path_of(name), kind, f"--{kind}", encoded, access if kind == "html" else PUBLIC)


def show(report: "Report", wanted: Wanted, as_json: bool, folder: str) -> None:
    from auditor._render import as_json as json_rendering
    from auditor._render import terminal

    for kind, name in wanted.items():
        if name is not None:
            render = getattr(import_module(f"auditor._render.{kind}"), f"render_{kind}")
            write_rendering(kind, name, render(report), report._access)
    with printing():
        print(json_rendering.as_json(report) if as_json else terminal.rendered(report, saved_in=folder))
