"""One audit: load, verify, sample, attribute, measure, judge."""

import math
import os
from contextlib import chdir, nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path
from time import perf_counter
from typing import Any

from auditor._checks.heads import audit_heads, check_heads_apply
from auditor._config.policy import Policy, resolve_policy
from auditor._config.settings import Settings
from auditor._core.devices import choose_device
from auditor._core.probe import Probe
from auditor._core.sample import Sample
from auditor._data import Data
from auditor._engine.assemble import make_report
from auditor._engine.plan import make_plan
from auditor._engine.rounds import take_looks
from auditor._engine.runner import Runner
from auditor._engine.sources import read_inputs
from auditor._engine.survey import take_survey
from auditor._models.discovery.verify import verified
from auditor._models.loading import data_shape, load_model
from auditor._report.no_text import text_withheld, without_text
from auditor._report.report import Report, check_destination
from auditor._results.destinations import inputs_of
from auditor._util.access import access_to, data_files
from auditor._util.progress import Progress

_TRIAL_EXAMPLES = 32


def audit(model: Any, data: Data, *, out: str | os.PathLike[str] | None = None, **options: Any) -> Report:
    """Audits a model's explanations on some data, and returns the report.

    model: a checkpoint's path, a Hugging Face folder or hub name, or the result of `wrap`.
    data: a file's path, or a list of dicts such as `{"text": ..., "label": ...}`.
    out: a folder to save the report in. By default nothing is written.
    options: those of `auditor check`, such as `require=["shap"]`, `examples=128`, `policy="gate.toml"`,
        `baseline="last-release"` or `no_text=True`.

    Raises `AuditError` on bad input. A failed audit is a report, not an error.
    """
    inputs = inputs_of(options | {"model": model, "data": data})
    settings = Settings.of(options)
    if out is not None:
        check_destination(out, settings.baseline, inputs)
    read = tuple(path.absolute() for path in inputs)
    report = replace(run_audit(model, data, settings, Progress()), _inputs=read)
    if out is not None:
        report.save(out)
    return report


def run_audit(source: Any, data: Data, settings: Settings, progress: Progress, policy: Policy | None = None) -> Report:
    """`policy` is for a caller that has resolved it already, perhaps on another machine."""
    policy = policy or resolve_policy(settings)
    access = access_to(data_files(data))
    # A loader may move elsewhere, and the outputs must go where they were checked.
    with chdir(Path.cwd()), text_withheld() if settings.no_text else nullcontext():
        report = replace(_run(source, data, settings, policy, progress), _access=access)
    return without_text(report) if settings.no_text else report


def _run(source: Any, data: Data, settings: Settings, policy: Policy, progress: Progress) -> Report:
    began = perf_counter()
    device = choose_device(settings.device)
    inputs = read_inputs(data, settings, policy)
    loaded = load_model(source, settings, data_shape(inputs.dataset, inputs.first_page.records))
    sample = Sample(inputs.first_page, inputs.later_pages, loaded, settings.max_length)

    with verified(loaded, list(islice(sample.waiting, _TRIAL_EXAMPLES)), settings.hide, device) as model:
        runner = Runner(Probe(model, settings.seed, settings.batch_tokens), progress)
        runner.stages["load"]["seconds"] = perf_counter() - began
        runner.deadline = began + (settings.time_limit or math.inf)
        plan = make_plan(settings, policy, model.traits, sample, inputs.heatmaps, inputs.baseline)
        if settings.heads:
            check_heads_apply(model.traits)
        survey = take_survey(inputs, plan, sample, runner)
        outcome = take_looks(survey.added_to(plan), policy, sample, runner)
        heads = audit_heads(sample, runner, policy) if settings.heads and sample.drawn else None
        from_files = all(isinstance(given, str | os.PathLike) for given in (source, data))
        return make_report(inputs, loaded, sample, runner, survey, outcome, heads, str(device), from_files)
