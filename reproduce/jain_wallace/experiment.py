"""Every model on every data set, then the tables and figures."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from auditor._errors import unknown_name
from auditor._folder import write_file
from auditor._progress import Progress
from reproduce.jain_wallace.figures import draw_figures
from reproduce.jain_wallace.paper import CONTROL, ENCODERS, SETUPS, Setup
from reproduce.jain_wallace.runs import Job, run
from reproduce.jain_wallace.tables import tables


def reproduce(options: Namespace, folder: Path, progress: Progress) -> str:
    embeddings = None if options.embeddings == "none" else options.embeddings
    jobs = [
        Job(name, model, _setup(name, options), options.data, folder, embeddings, options.seed, options.device)
        for name in _chosen("data set", options.sets, SETUPS)
        for model in _chosen("model", options.models, (*ENCODERS, CONTROL))
    ]
    for job in jobs:  # a missing file is reported now, not after half an hour
        for split in ("train", "dev", "test"):
            job.file(split)
    results = []
    for number, job in enumerate(jobs, 1):
        progress.say(f"[{number}/{len(jobs)}] {job.name}, {job.model}")
        results.append(run(job, progress))
    text = tables(results)
    write_file(folder / "tables.md", text.encode())
    written = [folder / "tables.md", *draw_figures(results, folder)]
    return text + "\n" + "".join(f"Wrote {path}\n" for path in written)


def _chosen(kind: str, wanted: str | None, known: Iterable[str]) -> list[str]:
    names = list(known) if wanted is None else [name.strip() for name in wanted.split(",")]
    for name in names:
        if name not in known:
            raise unknown_name(kind, name, known)
    return [name for name in known if name in names]


def _setup(name: str, options: Namespace) -> Setup:
    overrides = {key: getattr(options, key) for key in ("epochs", "examples", "max_length")}
    return replace(SETUPS[name], **{key: value for key, value in overrides.items() if value is not None})
