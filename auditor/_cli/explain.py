"""`auditor explain`."""

import os
import shlex
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from auditor._cli import options
from auditor._cli.exits import printing, say
from auditor._cli.renderings import check_renderings, write_rendering
from auditor._results.destinations import inputs_of
from auditor._results.folder import is_stream
from auditor._util.errors import AuditError
from auditor._util.paths import path_of

if TYPE_CHECKING:
    from auditor._config.settings import Settings


def explain(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A checkpoint, a Hugging Face folder or a hub name.")],
    text: Annotated[
        str | None, typer.Argument(metavar="[TEXT]", help="The input, in quotes. For an answer, the question.")
    ] = None,
    pair: Annotated[
        str | None,
        typer.Argument(
            metavar="[TEXT]",
            help="The second text of a pair. For an answer, the context; a blank line parts its documents.",
        ),
    ] = None,
    data: Annotated[
        str | None, typer.Option(metavar="FILE", help="Explain every record of this data, in place of TEXT.")
    ] = None,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="With --data: the .parquet or .jsonl file for the heatmaps.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class to explain. Default: the predicted one.")
    ] = None,
    methods: Annotated[
        str | None,
        typer.Option(
            metavar="A,B", help="Only these, such as attention,shap or attention:3.7. Default, for a TEXT: all."
        ),
    ] = None,
    fitted: options.Fitted = None,
    plugin: options.Plugin = None,
    text_field: options.TextField = None,
    pair_field: options.PairField = None,
    label_field: options.LabelField = None,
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
    answer: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="A generator's answer, as it was served. Default: it answers now."),
    ] = None,
    answer_field: options.AnswerField = None,
    prompt: options.Prompt = None,
    max_new_tokens: options.MaxNewTokens = None,
    units: options.Units = None,
    max_length: options.MaxLength = None,
    hide: options.Hide = None,
    samples: Annotated[
        int | None, typer.Option(metavar="N", help="Monte Carlo samples of a stochastic model. Default: 30.")
    ] = None,
    batch_tokens: options.BatchTokens = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON, in place of the table.")] = False,
    html: Annotated[
        str | None, typer.Option(metavar="FILE", help="Also write a page, with every head of a transformer.")
    ] = None,
) -> int:
    """Show every method's heatmap for one input, or write those of a whole file.

    Neither says which of them to trust; `auditor check` does.
    """
    arguments = dict(locals())
    _refuse_mixed(arguments)
    check_renderings({"html": html}, inputs := inputs_of(arguments))
    from auditor._config.policy_file import PolicyFile
    from auditor._config.settings import Settings

    settings = Settings.among(arguments | ({"methods": "fitted"} if data and not methods else {}))
    if policy_file := PolicyFile.for_audit(settings):
        settings = policy_file.with_cutoff(settings)
    if data is not None and out is not None:
        return _to_file(model, data, out, inputs, settings, target)
    assert text is not None
    if os.path.isfile(path_of(text)):  # noqa: PTH113 - Path's own tests raise on a long name
        say(
            "Hint: TEXT names a file, and it is the name that is explained. For the records in it, give "
            f"--data {shlex.quote(text)} --methods {shlex.quote(methods or 'loo')} --out heatmaps.parquet"
        )

    # Whatever a user's model prints must not end up in the results, nor its loader move the page elsewhere.
    with redirect_stdout(sys.stderr), chdir(Path.cwd()):
        from auditor._engine.explain import explain_input

        explanation = explain_input(model, text, pair, settings, target, answer, with_heads=html is not None)

    from auditor._render.formats import json
    from auditor._render.formats.terminal.explanation import of_explanation

    if html is not None:
        from auditor._render.formats import html as page

        write_rendering("html", html, page.of_explanation(explanation))
    with printing():
        print(json.of_explanation(explanation) if as_json else of_explanation(explanation, saved_in=html))
    return 0


def _refuse_mixed(given: dict[str, Any]) -> None:
    if given["data"] is None:
        if names := [
            name
            for name in ("out", "text_field", "pair_field", "label_field", "answer_field")
            if given[name] is not None
        ]:
            remedy = (
                "Name the file with --data"
                if given["text"] is None
                else "Put --data before a file's name, or leave it out"
            )
            raise AuditError(f"--{names[0].replace('_', '-')} goes with --data. {remedy}.")
        if given["text"] is None:
            raise AuditError("There is nothing to explain. Give a TEXT in quotes, or a file with --data.")
    elif given["text"] is not None:
        raise AuditError("Both a TEXT and --data were given. Leave one out.")
    elif given["answer"] is not None:
        raise AuditError("--answer is for one question. With --data, name the answers' column with --answer-field.")
    elif given["as_json"] or given["html"] is not None:
        option = "--json" if given["as_json"] else "--html"
        raise AuditError(f"{option} is for one TEXT. With --data, give --out heatmaps.parquet or heatmaps.jsonl.")
    elif not given["out"] or not given["data"]:
        raise AuditError("--data takes a file, and needs one to write. Add --out heatmaps.parquet, or heatmaps.jsonl.")
    elif given["methods"] is None and not given["fitted"]:
        raise AuditError(
            "--data needs --methods, since some take hundreds of passes for each record. "
            "Name one that passed `auditor check`, as in --methods loo."
        )


def _to_file(model: str, data: str, out: str, inputs: list[Path], settings: "Settings", target: str | None) -> int:
    from auditor._results.destinations import check_file
    from auditor._util.progress import on_stderr

    check_file(path := path_of(out), "heatmaps", "--out", inputs)
    # torch keeps a compiled kernel for each shape of batch, up to 1,024, and a long file brings ever more shapes.
    for cache in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache, "64")
    with on_stderr() as progress, redirect_stdout(sys.stderr), chdir(Path.cwd()):
        from auditor._engine.explaining.to_file import explain_to_file

        written = explain_to_file(model, data, path.absolute(), settings, target, progress)

    from auditor._render.formats.terminal.explanation import of_written

    with printing():
        print(of_written(written, out), file=sys.stderr if is_stream(path) else sys.stdout)
    return 0
