"""`auditor check`."""

import sys
from contextlib import redirect_stdout
from functools import partial
from typing import Annotated

import typer

from auditor._cli import options
from auditor._cli.early_verdict import EarlyVerdict
from auditor._cli.renderings import check_renderings, show
from auditor._results.destinations import inputs_of
from auditor._results.folder import DEFAULT_FOLDER
from auditor._util.paths import path_of


def check(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A checkpoint, a Hugging Face folder or a hub name.")],
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="Inputs like those the model serves; labels are optional.")
    ],
    out: options.Out = None,
    require: options.Require = None,
    methods: options.Methods = None,
    checks: options.Checks = None,
    examples: options.Examples = "auto",
    budget: options.Budget = None,
    policy: options.Policy = None,
    baseline: options.Baseline = None,
    slice_by: options.SliceBy = None,
    irrelevant: options.Irrelevant = None,
    plugin: options.Plugin = None,
    text_field: options.TextField = None,
    pair_field: options.PairField = None,
    label_field: options.LabelField = None,
    loader: options.Loader = None,
    base: options.Base = None,
    labels: options.Labels = None,
    task: options.Task = None,
    cutoff: options.Cutoff = None,
    only_class: options.OnlyClass = None,
    explain: options.Explain = None,
    top: options.Top = None,
    stride: options.Stride = None,
    answer_field: options.AnswerField = None,
    prompt: options.Prompt = None,
    max_new_tokens: options.MaxNewTokens = None,
    units: options.Units = None,
    attributions: options.Attributions = None,
    fitted: options.Fitted = None,
    max_length: options.MaxLength = None,
    hide: options.Hide = None,
    heads: options.Heads = False,
    samples: options.Samples = None,
    no_text: options.NoText = False,
    time_limit: options.TimeLimit = None,
    batch_tokens: options.BatchTokens = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    seed: options.Seed = 0,
    details: options.Details = False,
    show_text: options.ShowText = False,
    as_json: options.AsJson = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
    junit: options.Junit = None,
    card: options.Card = None,
) -> int:
    """Audit one checkpoint's explanations.

    Exit codes: 0 pass, 1 fail, 2 bad input, 3 inconclusive, 4 a bug in the auditor.
    """
    arguments = dict(locals())
    from auditor._config.policy_file import PolicyFile
    from auditor._config.settings import Settings
    from auditor._report.report import check_destination
    from auditor._util.progress import on_stderr

    inputs, settings = inputs_of(arguments), Settings.among(arguments)
    policy_file = PolicyFile.for_audit(settings)
    inputs += inputs_of({"policy": policy_file and policy_file.name})
    wanted = {"html": html, "markdown": markdown, "junit": junit, "card": card}
    folder = path_of(DEFAULT_FOLDER if out is None else out)
    check_renderings(wanted, [*inputs, folder])
    check_destination(folder, baseline, inputs)
    at_terminal = {"details": details, "show_text": show_text}
    early = EarlyVerdict(folder, out or str(folder), out is None, as_json, at_terminal)
    # Whatever a user's code prints must not end up in the results.
    with early.if_interrupted(), on_stderr() as progress, redirect_stdout(sys.stderr):
        from auditor._engine.audit import run_audit
        from auditor._engine.request import Request

        report = run_audit(model, data, Request.of(settings, policy_file), progress, partial(early.keep, progress))
    early.save(report)
    show(report, wanted, as_json, early.shown_as, at_terminal, early.printed)
    return report.exit_code
