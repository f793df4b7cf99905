"""The command line. Commands import what is slow only once they run."""

import sys
from typing import Annotated

import typer

from auditor._cli import batch, check, explain, report, train
from auditor._cli.exits import guarded, guarded_call
from auditor._version import __version__

app = typer.Typer(
    help="Test whether a model's attention and attribution heatmaps are its real reasons.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (check.check, batch.batch, report.report, explain.explain, train.train):
    app.command()(guarded(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"auditor {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")  # any text must print in any locale
    sys.exit(guarded_call(lambda: app(prog_name="auditor")))
