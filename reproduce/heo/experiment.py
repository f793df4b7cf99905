"""The time series models on PhysioNet 2012: discrimination, calibration, and the worth of "I don't know"."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from auditor._nets.retain import SAMPLES, SERIES_MODELS
from auditor._util.progress import Progress
from reproduce.heo.degraded import spread_figures
from reproduce.heo.figures import draw_abstention
from reproduce.heo.tables import tables
from reproduce.seeds import Study, run_all, written

SETS = ("physionet2012",)
MODELS = {name: {"arch": name} for name in SERIES_MODELS}


def _audit(model: str) -> dict[str, Any]:
    # retain has no noise of its own, so its samples come from dropout alone.
    return {"methods": ["attention"], "checks": ["calibration", "abstention"], "samples": SAMPLES, "examples": 64}


def reproduce(options: Namespace, folder: Path, progress: Progress) -> str:
    runs = run_all(Study(SETS[0], MODELS, _audit, has_words=False, measure=spread_figures), options, folder, progress)
    return written(tables(runs), folder, [draw_abstention(runs, folder)])
