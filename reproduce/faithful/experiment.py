"""The BiLSTM with and without `--faithful`, as `auditor train` builds it by default, under both ways of hiding."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from auditor import Report
from auditor._util.progress import Progress
from reproduce.accuracy import accuracy_on
from reproduce.seeds import Run, Study, run_all, written
from reproduce.steps import audited_once, data_file
from reproduce.tables import joined, measure_over_seeds, over_seeds, table, verdicts

SETS = ("sst2", "imdb")
MODELS: dict[str, dict[str, Any]] = {"plain": {"arch": "bilstm"}, "faithful": {"arch": "bilstm", "faithful": True}}
_GATE: dict[str, Any] = {"methods": ["attention"], "checks": ["erasure", "permutation"]}
_MEASURES = ("erasure.win_hiding", "erasure.win_keeping", "erasure.shown", "permutation.moved")


def reproduce(options: Namespace, folder: Path, progress: Progress) -> str:
    rows = []
    for name in options.sets:
        study = Study(name, MODELS, lambda _: _GATE, has_words=False, measure=accuracy_on)
        for model, runs in run_all(study, options, folder / name, progress).items():
            rows.append([name, model, "default", *_cells(runs, [run.report for run in runs])])
            if model == "faithful":  # it was trained by deleting words, and has never met a mask
                masked = [_masked(run, data_file(options.data, name, "test"), options, progress) for run in runs]
                rows.append([name, model, "mask", *_cells(runs, masked)])
    caption = "Test accuracy, and the default gate on attention. ± covers the 95% interval over the seeds."
    header = ["data", "model", "hiding", "accuracy", *(path.partition(".")[2] for path in _MEASURES), "verdicts"]
    return written(joined([table(caption, header, rows)]), folder, [])


def _masked(run: Run, test: Path, options: Namespace, progress: Progress) -> Report:
    settings = _GATE | {"hide": "mask"} | ({"examples": options.examples} if options.examples else {})
    folder = run.checkpoint.with_name(f"{run.checkpoint.stem}-masked")
    return audited_once(run.checkpoint, test, folder, settings, options.device, progress)


def _cells(runs: Sequence[Run], reports: Sequence[Report]) -> list[str]:
    measured = [measure_over_seeds(reports, path, "attention", 2) for path in _MEASURES]
    return [over_seeds(run.training["accuracy"] for run in runs), *measured, verdicts(reports)]
