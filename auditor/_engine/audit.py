"""One audit, from start to end."""

import os
from collections.abc import Callable, Iterable
from contextlib import chdir, nullcontext
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

from auditor._config.heatmap_names import apart_from_objects
from auditor._config.policy_file import PolicyFile
from auditor._config.settings import Settings
from auditor._core.audit import Audit
from auditor._core.check import Check
from auditor._core.meter import Meter
from auditor._core.method import Method
from auditor._core.model import TURN
from auditor._core.precision import plain_floats
from auditor._data import Data
from auditor._engine.accuracy import measure_whole_accuracy
from auditor._engine.alternatives import Alternatives
from auditor._engine.doubts import find_doubts
from auditor._engine.hiding import choose_hiding
from auditor._engine.plan import choose_methods, make_plan, make_resampler
from auditor._engine.preparing import prepared
from auditor._engine.reporting import Reporter
from auditor._engine.request import Request
from auditor._engine.rounds import decide
from auditor._engine.runner import Runner
from auditor._engine.seeking import Slices
from auditor._engine.standing import Round, Standing
from auditor._report.no_text import text_withheld, without_text
from auditor._report.report import Report, check_destination
from auditor._results.destinations import inputs_of
from auditor._util.access import access_to, data_files
from auditor._util.errors import AuditError
from auditor._util.progress import Progress

_TAKE_OBJECTS = ("require", "methods", "checks")
_SECONDS_BETWEEN_SAVES = 15
Keep = Callable[[Report], None]


def audit(model: Any, data: Data, *, out: str | os.PathLike[str] | None = None, **options: Any) -> Report:
    """Audits a model's explanations on some data, and returns the report.

    model: a checkpoint's path, a Hugging Face folder or hub name, or the result of `wrap`.
    data: a file's path, or a list of dicts such as `{"text": ..., "label": ...}`.
    out: a folder to save the report in, first as soon as the verdict is decided. By default nothing is written.
    options: those of `auditor check`, such as `require=["shap"]`, `examples=128`, `policy="gate.toml"`,
        `baseline="last-release"`, `budget=3` or `no_text=True`. `require`, `methods` and `checks` also take
        what `@auditor.method` and `@auditor.check` return. `attributions` also takes the objects of shap, LIME
        and Captum, a table, or a dict of several by name.

    Raises `AuditError` on bad input. A failed audit is a report, not an error.
    """
    objects: list[Method | Check] = []
    options |= {name: _named(name, options[name], objects) for name in _TAKE_OBJECTS if name in options}
    options["attributions"], heatmap_objects = apart_from_objects(options.get("attributions"))
    inputs = inputs_of(options | {"model": model, "data": data})
    settings = Settings.of(options)
    if out is not None:
        check_destination(out, settings.baseline, inputs)
    request = replace(Request.of(settings, PolicyFile.for_audit(settings), objects), heatmap_objects=heatmap_objects)
    read = tuple(path.absolute() for path in inputs)
    keep: Keep | None = None if out is None else lambda report: replace(report, _inputs=read).save(out)
    report = replace(run_audit(model, data, request, Progress(), keep), _inputs=read)
    if keep:
        keep(report)
    return report


def _named(option: str, given: Any, objects: list[Method | Check]) -> Any:
    """The option with names in the place of objects, which are added to `objects`."""
    items = [given] if callable(given) or isinstance(given, Check) else given
    if isinstance(items, str) or not isinstance(items, Iterable):
        return given
    kind = Check if option == "checks" else Method
    for item in (items := list(items)):
        if not isinstance(item, str | kind):
            decorator = f"@auditor.{kind.__name__.lower()}"
            raise AuditError(
                f"{option} takes names, or functions marked with {decorator}, not a {type(item).__name__}."
            )
    objects += [item for item in items if not isinstance(item, str)]
    return [item if isinstance(item, str) else item.name for item in items]


def run_audit(model: Any, data: Data, request: Request, progress: Progress, keep: Keep | None = None) -> Report:
    """`keep` is given a whole report as soon as the verdict is decided, and fuller ones from time to time."""
    no_text = request.settings.no_text
    # A loader may move elsewhere, and the outputs must go where they were checked.
    with TURN, plain_floats(), chdir(home := Path.cwd()), text_withheld() if no_text else nullcontext():
        access = access_to(data_files(data))

        def finished(report: Report) -> Report:
            report = replace(report, _access=access)
            return without_text(report) if no_text else report

        def keep_at_home(report: Report) -> None:
            assert keep is not None
            with chdir(home):
                keep(finished(report))

        return finished(_audited(model, data, request, progress, keep and keep_at_home))


def _audited(model: Any, data: Data, request: Request, progress: Progress, keep: Keep | None) -> Report:
    began, settings = perf_counter(), request.settings
    with prepared(model, data, request) as ready:
        methods = choose_methods(request, ready.probe.traits, ready.sources.heatmaps)
        as_run = {method.name: method.info for method in methods}
        known = request.registry.definitions
        audit = Audit(
            settings,
            request.policy,
            replace(known, methods=tuple(as_run.get(info.name, info) for info in known.methods)),
            ready.sources,
            ready.sample,
            ready.probe,
            Meter(ready.probe, progress, began, settings.time_limit),
            make_resampler(request, methods, ready.sample, ready.probe),
        )
        suited = choose_hiding(audit)
        plan = make_plan(audit, methods, request.registry)
        # Those about the model go first: they are the cheaper, and share a part of the time limit.
        for check, measured in sorted(plan.everything.checks.items(), key=lambda item: item[0].info.about != "model"):
            if check.before and check not in plan.deferred:
                check.before(audit, measured)
        standing, runner = Standing(audit, plan, Slices(audit, request.slice_by)), Runner(audit, of_the_sample=True)
        from_files = all(isinstance(given, str | os.PathLike) for given in (model, data))
        report_on = Reporter(standing, ready, request, methods, from_files)

        due = 0.0

        def keep_if_due(judged: Callable[[], Round]) -> None:
            nonlocal due
            if keep and perf_counter() >= due:
                ready.probe.model.confirm()
                keep(report_on.so_far(judged()))
                due = perf_counter() + _SECONDS_BETWEEN_SAVES

        decided = decide(standing, runner, find_doubts(audit), suited)
        keep_if_due(lambda: decided)
        last = Alternatives(standing, runner, decided).measure(keep_if_due)
        for check, measured in plan.everything.checks.items():
            if check.after:
                check.after(audit, measured)
        if request.whole_accuracy:
            measure_whole_accuracy(audit)
        return report_on.all(last)
