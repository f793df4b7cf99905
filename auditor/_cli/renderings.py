"""Prints a report, and writes the files that `--html`, `--markdown`, `--junit` and `--card` ask for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from auditor._cli.exits import printing
from auditor._results.destinations import check_file, write_output
from auditor._util.access import PUBLIC, Access
from auditor._util.paths import path_of

if TYPE_CHECKING:
    from auditor._report.report import Report

Wanted = Mapping[str, str | None]  # "html", "markdown", "junit" or "card" -> the file, if one was asked for


def check_renderings(wanted: Wanted, taken: Iterable[Path]) -> None:
    """`taken` holds the run's inputs and its folder."""
    taken = list(taken)
    for kind, name in wanted.items():
        if name is not None:
            check_file(path_of(name), kind, f"--{kind}", taken)
            taken.append(path_of(name))


def write_rendering(kind: str, name: str, content: str, access: Access = PUBLIC) -> None:
    """Of these kinds, only a page holds texts."""
    encoded = content.encode(errors="backslashreplace")
    write_output(path_of(name), kind, f"--{kind}", encoded, access if kind == "html" else PUBLIC)


def show(
    report: "Report",
    wanted: Wanted,
    as_json: bool,
    folder: str,
    at_terminal: Mapping[str, bool],
    printed: str = "",
    options: Sequence[str] = (),
) -> None:
    """`options` are those that a proposed `auditor report` must repeat."""
    from auditor._render.sections.audit import Account

    account = Account(report, folder, options)
    show_as(lambda form: form.of_audit, account, wanted, as_json, folder, report._access, printed, **at_terminal)


def show_witnesses(report: "Report") -> None:
    from auditor._config.definitions import MODEL
    from auditor._render.formats.terminal import of_witnesses
    from auditor._render.sections.witnesses import witnesses

    with printing():
        print(of_witnesses(witnesses(report, (*report.info.policy.require, MODEL), most=None, whole=True)))


def show_as(
    layout: Callable[[ModuleType], Callable[..., str]],
    said: object,
    wanted: Wanted,
    as_json: bool,
    folder: str,
    access: Access,
    printed: str = "",
    **at_terminal: bool,
) -> None:
    """`layout` picks the function of a format that lays out what is `said`. Its start may have been `printed`."""

    def laid_out(kind: str, *arguments: str, **options: bool) -> str:
        return layout(import_module(f"auditor._render.formats.{kind}"))(said, *arguments, **options)

    text = laid_out("json") if as_json else laid_out("terminal", folder, **at_terminal)
    for kind, name in wanted.items():
        if name is not None:
            write_rendering(kind, name, laid_out(kind), access)
    with printing():
        print(text.removeprefix(printed))
