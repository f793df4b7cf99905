"""`auditor fit`."""

import shlex
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from auditor._cli import options
from auditor._cli.exits import printing
from auditor._results.destinations import check_file, inputs_of, write_output
from auditor._util.access import access_to, data_files
from auditor._util.paths import path_of

if TYPE_CHECKING:
    from auditor._engine.fitting import Fitted

# The other options say how the model is served, so an audit needs them too.
_OF_THE_FIT = ("model", "data", "out", "examples", "batch_tokens", "device", "seed")


def fit(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A checkpoint, a Hugging Face folder or a hub name.")],
    data: Annotated[str, typer.Argument(metavar="DATA", help="Inputs like those the model serves. It reads no label.")],
    out: Annotated[str, typer.Option("--out", "-o", metavar="FILE", help="The file to write.")] = "heatmap.json",
    examples: Annotated[
        str,
        typer.Option(
            metavar="N|all|auto",
            help="The texts to fit on. auto: 400 for a transformer, 100 for a generator, else 1,200.",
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
    only_class: options.OnlyClass = None,
    policy: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A policy to take the cutoff from. Default: tool.auditor in pyproject.toml."),
    ] = None,
    explain: options.Explain = None,
    answer_field: options.AnswerField = None,
    prompt: options.Prompt = None,
    max_new_tokens: options.MaxNewTokens = None,
    units: options.Units = None,
    max_length: options.MaxLength = None,
    hide: options.Hide = None,
    batch_tokens: options.BatchTokens = None,
    device: options.Device = "auto",
    seed: options.Seed = 0,
) -> int:
    """Learn a heatmap for this checkpoint that costs one forward pass.

    Test it with `auditor check --fitted FILE`, and ship it with `auditor explain` or auditor.Explainer.
    """
    arguments = dict(locals())
    from auditor._config.policy_file import PolicyFile
    from auditor._config.settings import Settings, flag
    from auditor._util.progress import on_stderr

    settings = Settings.among(arguments)
    if policy_file := PolicyFile.for_audit(settings):
        settings = policy_file.with_cutoff(settings)
    check_file(path := path_of(out).absolute(), "fitted", "--out", inputs_of(arguments))
    access = access_to(data_files(data))
    # Whatever a user's code prints must not end up in the results, nor its loader move the file elsewhere.
    with on_stderr() as progress, redirect_stdout(sys.stderr), chdir(Path.cwd()):
        from auditor._engine.fitting import fit_heatmap
        from auditor._engine.request import Request

        fitted = fit_heatmap(model, data, Request.of(settings, None), progress)
    write_output(path, "fitted", "--out", fitted.fit.as_bytes(), access)
    given = {name: value for name, value in arguments.items() if value and name not in _OF_THE_FIT}
    repeated = [part for name, value in given.items() for each in _listed(value) for part in (flag(name), str(each))]
    with printing():
        print("\n".join(_account(fitted, model, data, out, repeated)))
    return 0


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _account(fitted: "Fitted", model: str, data: str, out: str, repeated: list[str]) -> list[str]:
    from auditor._render.one_line import one_line

    fit, attention = fitted.fit, fitted.fit.correlation_of_attention
    rival = "chance" if attention is None else "attention"
    lines = [
        f"Fitted on {len(fit.texts):,} texts, and saved in {out}.",
        f"On texts held out, it foretells what hiding words does with a correlation of {fit.correlation:.2f}"
        + ("." if attention is None else f"; attention has {attention:.2f}."),
        *(f"WARNING: {each}" for each in fitted.warnings),
    ]
    if not fitted.beats_attention:
        lines.append(f"WARNING: It is no better than {rival}, within the error. More texts may help.")
    has_more = fitted.texts_left >= 128 and data != "-"
    lines.append(
        "It has not been tested yet. An audit leaves those texts out" + (":" if has_more else ", so give others:")
    )
    command = ["auditor", "check", model, data if has_more else "OTHER-DATA", "--fitted", out, *repeated]
    return [one_line(each) for each in (*lines, f"  {shlex.join(command)}")]
