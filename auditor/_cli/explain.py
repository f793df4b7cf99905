"""`auditor explain`."""

import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from auditor._cli import options
from auditor._cli.exits import printing
from auditor._cli.renderings import check_renderings, write_rendering
from auditor._results.destinations import inputs_of


def explain(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A checkpoint, a Hugging Face folder or a hub name.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The input, in quotes. For answer spans, the question.")],
    pair: Annotated[
        str | None, typer.Argument(metavar="[TEXT]", help="The second text of a pair. For answer spans, the context.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class to explain. Default: the predicted one.")
    ] = None,
    methods: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Show only these, such as attention,shap or attention:3.7. Default: all."),
    ] = None,
    plugin: options.Plugin = None,
    loader: options.Loader = None,
    base: options.Base = None,
    labels: options.Labels = None,
    task: options.Task = None,
    cutoff: options.Cutoff = None,
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A policy to take the cutoff from. Default: tool.auditor in pyproject.toml."),
    ] = None,
    explain: options.Explain = None,
    stride: options.Stride = None,
    max_length: options.MaxLength = None,
    hide: options.Hide = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON, in place of the table.")] = False,
    html: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write a page, with every head of a transformer.")
    ] = None,
) -> int:
    """Show every method's heatmap for one input.

    One input cannot say which of them to trust; `auditor check` does.
    """
    check_renderings({"html": html}, inputs_of(locals()))
    arguments = dict(locals())
    from auditor._config.policy_file import PolicyFile
    from auditor._config.settings import Settings

    settings = Settings.among(arguments)
    if policy_file := PolicyFile.for_audit(settings):
        settings = policy_file.with_cutoff(settings)

    # Whatever a user's model prints must not end up in the results, nor its loader move the page elsewhere.
    with redirect_stdout(sys.stderr), chdir(Path.cwd()):
        from auditor._engine.explain import explain_input

        explanation = explain_input(model, text, pair, settings, target, with_heads=html is not None)

    from auditor._render.formats import json
    from auditor._render.formats.terminal.explanation import of_explanation

    if html is not None:
        from auditor._render.formats import html as page

        write_rendering("html", html, page.of_explanation(explanation))
    with printing():
        print(json.of_explanation(explanation) if as_json else of_explanation(explanation, saved_in=html))
    return 0
