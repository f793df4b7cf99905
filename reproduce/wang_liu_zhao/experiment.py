"""The rankers on WikiQA: how well they rank, where their attention lies, and whether it is faithful."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from auditor._util.progress import Progress
from reproduce.seeds import Study, run_all, written
from reproduce.wang_liu_zhao.figures import draw_profiles
from reproduce.wang_liu_zhao.gates import gate_figures
from reproduce.wang_liu_zhao.tables import tables

SETS = ("wikiqa",)
MODELS: dict[str, dict[str, Any]] = {
    "gru": {"arch": "gru"},
    "oarnn": {"arch": "oarnn"},
    "oarnn-one-direction": {"arch": "oarnn", "one_direction": True},
    "iarnn-word": {"arch": "iarnn-word"},
    "iarnn-word-occam": {"arch": "iarnn-word", "occam": True},
    "iarnn-context": {"arch": "iarnn-context"},
    "iarnn-context-occam": {"arch": "iarnn-context", "occam": True},
    "iarnn-gate": {"arch": "iarnn-gate"},
}


def _audit(model: str) -> dict[str, Any]:
    if model == "gru":  # it has no attention to audit
        return {"methods": ["attention"], "checks": ["ranking"], "examples": 2}
    return {"methods": ["attention"], "checks": ["ranking", "position", "agreement"], "examples": 256}


def reproduce(options: Namespace, folder: Path, progress: Progress) -> str:
    runs = run_all(Study(SETS[0], MODELS, _audit, has_words=True, measure=gate_figures), options, folder, progress)
    return written(tables(runs), folder, draw_profiles(runs, folder))
