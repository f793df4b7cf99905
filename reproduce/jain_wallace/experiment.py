"""Every model on every data set, then the tables and figures."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from auditor._util.progress import Progress
from reproduce.jain_wallace.figures import draw_figures
from reproduce.jain_wallace.paper import CONTROL, ENCODERS, SETUPS, Setup
from reproduce.jain_wallace.runs import Job, run
from reproduce.jain_wallace.tables import tables
from reproduce.seeds import written

SETS = tuple(SETUPS)
MODELS = (*ENCODERS, CONTROL)


def reproduce(options: Namespace, folder: Path, progress: Progress) -> str:
    embeddings = None if options.embeddings == "none" else options.embeddings
    jobs = [
        Job(name, model, _setup(name, options), options.data, folder, embeddings, options.seed, options.device)
        for name in options.sets
        for model in options.models
    ]
    for job in jobs:  # a missing file is reported now, not after half an hour
        for split in ("train", "dev", "test"):
            job.file(split)
    results = []
    for number, job in enumerate(jobs, 1):
        progress.say(f"[{number}/{len(jobs)}] {job.name}, {job.model}")
        results.append(run(job, progress))
    return written(tables(results), folder, draw_figures(results, folder))


def _setup(name: str, options: Namespace) -> Setup:
    overrides = {key: getattr(options, key) for key in ("epochs", "examples", "max_length")}
    return replace(SETUPS[name], **{key: value for key, value in overrides.items() if value is not None})
