"""The command line. Commands import what is slow only once they run."""

import sys
from typing import Annotated

import typer

from auditor._cli import batch, check, explain, fit, report, shortcuts, train
from auditor._cli.exits import exit_code_of, guarded
from auditor._cli.no_verdict import UNFINISHED, ResultFiles
from auditor._util.version import __version__

app = typer.Typer(
    help="Test whether a model's attention and attribution heatmaps are its real reasons.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (check.check, batch.batch, report.report, fit.fit, explain.explain, shortcuts.shortcuts, train.train):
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


def run(arguments: list[str]) -> int:
    results = ResultFiles(arguments)

    def command() -> int | None:
        results.state(UNFINISHED)
        return app(arguments, prog_name="auditor", standalone_mode=False)

    return exit_code_of(command, results.state, no_text="--no-text" in arguments)


def main() -> None:
    """The command, in this very process."""
    sys.exit(run(sys.argv[1:]))
