"""`auditor explain --data`: every record's heatmaps, in the file's order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from auditor._config.settings import Settings
from auditor._core.audit import Sources
from auditor._core.method import Method
from auditor._core.model import TURN
from auditor._core.precision import plain_floats
from auditor._data import Record
from auditor._data.formats import open_table
from auditor._engine.explaining.ready import Ready, as_audited, refuse_unexplainable
from auditor._engine.explaining.windows import EMPTY_CELL, Outcome, outcomes
from auditor._engine.loading import read_and_load
from auditor._engine.request import Request
from auditor._render.heatmaps import Written
from auditor._results.heatmap_file import Heatmap, writing_heatmaps
from auditor._util.access import access_to, data_files
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed
from auditor._util.progress import Progress
from auditor._util.wording import counted


@dataclass
class _Tally:
    methods: list[str]
    records: int = 0
    truncated: int = 0
    incomplete: int = 0
    explained: int = 0  # records with some heatmap
    skipped: Counter[str] = field(default_factory=Counter)  # records, by the reason
    failure: ModelFailed | None = None  # the model's first

    def add(self, outcome: Outcome) -> None:
        causes = {name: found for name in self.methods if isinstance(found := outcome.scores(name), Cause)}
        self.records += 1
        self.incomplete += bool(causes)
        self.explained += (is_explained := len(causes) < len(self.methods))
        self.truncated += outcome.truncated and is_explained
        self.skipped.update({str(cause) if outcome.problem else f"{name}: {cause}" for name, cause in causes.items()})
        problems = (outcome.problem, *outcome.heatmaps.values())
        self.failure = self.failure or next((each for each in problems if isinstance(each, ModelFailed)), None)


def explain_to_file(
    model: Any, data: str, out: Path, settings: Settings, target: str | None, progress: Progress
) -> Written:
    refuse_unexplainable(settings, has_data=True)
    request, access = Request.of(settings, None), access_to(data_files(data))
    with TURN, plain_floats():
        sources, loaded = read_and_load(model, data, request)
        ready = as_audited(loaded, sources, request, target)
        methods = ready.runnable(request.registry)
        tally, notes, total = _Tally([each.name for each in methods]), dict[str, None](), sources.first_page.total
        progress.begin(f"Explaining {counted(total, 'record')}", total)
        with writing_heatmaps(out, ready.provenance.facts.get("sha256"), access) as write:
            for window in outcomes(ready, methods, _every_record(sources, data), progress):
                write(
                    [
                        _heatmap(ready, method, outcome)
                        for each in window
                        for outcome in each.each_target
                        for method in methods
                    ]
                )
                for outcome in window:
                    tally.add(outcome)
                notes |= dict.fromkeys(_notes(ready, methods, window))
            if tally.failure and not tally.explained:
                raise tally.failure
            with ready.model.in_use():
                ready.model.confirm()
    remarks = [*sources.dataset.notes, *ready.provenance.notes, *notes]
    if ready.score_spread != 1:
        remarks.append(f"As in an audit, scores are in units of the output's spread, {ready.score_spread:.4g}.")
    if tally.truncated:
        remarks.append(f"Inputs were cut to {ready.limit:,} {ready.kind.nouns.positions}; the rest has no scores.")
    counts = tally.records, tally.incomplete, tally.truncated
    return Written(tally.methods, *counts, dict(tally.skipped.most_common()), ready.provenance.warnings, remarks)


def _every_record(sources: Sources, data: str) -> Iterator[Record | Outcome]:
    """The data set leaves out those that lack a cell which the model reads."""

    def left_out(after: int, before: int) -> Iterator[Outcome]:
        return (Outcome(Record(row, ""), EMPTY_CELL) for row in range(after + 1, before if sources.given else 0))

    last = 0
    for record in sources.dataset.records():
        yield from left_out(last, record.row)
        yield record
        last = record.row
    if sources.given and (files := data_files(data)) and all(file.is_file() for file in files):  # no pipe
        yield from left_out(last, 1 + sum(1 for _ in open_table(data, sources.given).rows()))
    if last < sources.first_page.total:
        raise AuditError(f"{sources.dataset.name} got shorter while it was read. Explain it once it is written.")


def _notes(ready: Ready, methods: Sequence[Method], window: Sequence[Outcome]) -> list[str]:
    examples = [each.example for each in window if each.example and not each.problem]
    return [note for method in methods for note in method.notes(ready.model.traits, examples)]


def _heatmap(ready: Ready, method: Method, outcome: Outcome) -> Heatmap:
    scores, example, predicted = outcome.scores(method.name), outcome.example, outcome.predicted
    explained = example.target if example and not outcome.problem else None
    start, end = (explained and explained.span) or (None, None)
    return Heatmap(
        row=outcome.record.row,
        id=outcome.record.id,
        method=method.name,
        signed=method.info.signed,
        units=() if example is None or isinstance(scores, Cause) else example.units,
        scores=[] if isinstance(scores, Cause) else scores.tolist(),
        explained=explained.prediction if explained and ready.model.traits.task.labels else None,
        prediction=predicted.prediction if predicted else None,
        probability=outcome.probability,
        target_start=start,
        target_end=end,
        truncated=outcome.truncated,
        skipped=str(scores) if isinstance(scores, Cause) else None,
    )
