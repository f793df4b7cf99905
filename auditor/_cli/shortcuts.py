"""`auditor shortcuts`."""

import json
import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from auditor._cli import options
from auditor._cli.default_folder import ignore_in_git
from auditor._cli.exits import printing
from auditor._cli.renderings import check_renderings, write_rendering
from auditor._results.destinations import inputs_of
from auditor._results.folder import DEFAULT_FOLDER
from auditor._util.paths import path_of


def shortcuts(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A checkpoint, a Hugging Face folder or a hub name.")],
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="Texts like those the model serves; labels are optional.")
    ],
    train: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The training data, which shows triggers that DATA does not contain."),
    ] = None,
    expected: Annotated[
        str | None, typer.Option(metavar="FILE", help="Words that should matter, one a line. They are listed apart.")
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="The folder for shortcuts.parquet. Default: audit, which git ignores."),
    ] = None,
    examples: Annotated[
        str,
        typer.Option(
            metavar="N|all|auto", help="The texts to use. auto: 1,200 for a large model or a function, else 4,000."
        ),
    ] = "auto",
    text_field: options.TextField = None,
    pair_field: options.PairField = None,
    label_field: options.LabelField = None,
    loader: options.Loader = None,
    base: options.Base = None,
    labels: options.Labels = None,
    task: options.Task = None,
    cutoff: options.Cutoff = None,
    only_class: Annotated[str | None, typer.Option(metavar="CLASS", help="Look only for shortcuts to CLASS.")] = None,
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A policy to take the cutoff from. Default: tool.auditor in pyproject.toml."),
    ] = None,
    max_length: options.MaxLength = None,
    batch_tokens: options.BatchTokens = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON, in place of the table.")] = False,
    html: Annotated[str | None, typer.Option(metavar="FILE", help="Also write one HTML page, with witnesses.")] = None,
) -> int:
    """Find the words, phrases and pairs that override the rest of a text.

    Each is confirmed by adding it to other texts. This gives no verdict: the exit code is 0 whatever it finds.
    To gate on words that must not matter, use `auditor check --irrelevant FILE`.
    """
    arguments = dict(locals())
    from auditor._config.settings import Settings
    from auditor._report.shortcuts import check_destination
    from auditor._results.shortcuts import FILE
    from auditor._util.progress import on_stderr

    inputs, settings = inputs_of(arguments), Settings.among(arguments)
    folder = path_of(DEFAULT_FOLDER if out is None else out)
    check_renderings({"html": html}, [*inputs, folder])
    check_destination(folder, inputs)
    # Whatever a user's code prints must not end up in the results.
    with on_stderr() as progress, redirect_stdout(sys.stderr):
        from auditor._engine.shortcuts import find_shortcuts

        found = find_shortcuts(model, data, train, expected, settings, inputs, progress)
    if out is None:
        ignore_in_git(folder)
    found.save(folder)
    if html is not None:
        from auditor._render.formats.html.shortcuts import of_shortcuts as page

        write_rendering("html", html, page(found), found._access)
    if as_json:
        rows = [finding.as_row(with_texts=False) for finding in found.findings]
        text = json.dumps({"shortcuts": rows} | found.facts, indent=2, allow_nan=False)
    else:
        from auditor._render.formats.terminal.shortcuts import of_shortcuts

        text = of_shortcuts(found, str(folder / FILE))
    with printing():
        print(text)
    return 0
