"""Trains and audits each of a paper's models under several seeds."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from auditor import Report
from auditor._cli.train import vector_source
from auditor._data import Fields
from auditor._nets.checkpoint import Checkpoint
from auditor._results.folder import write_file
from auditor._training import families
from auditor._util.progress import Progress
from reproduce.steps import audited_once, data_file, once, sha256, source_identity


@dataclass(frozen=True)
class Run:
    checkpoint: Path
    training: dict[str, Any]
    report: Report


Runs = Mapping[str, Sequence[Run]]  # by model


@dataclass(frozen=True)
class Study:
    data_set: str
    models: Mapping[str, Mapping[str, Any]]  # by name: `arch`, and any other options of `auditor train`
    audit: Callable[[str], dict[str, Any]]  # a model's options of `auditor check`
    has_words: bool
    measure: Callable[[Checkpoint, Path], dict[str, Any]]  # further figures of a trained model, on the test file


def run_all(study: Study, options: Namespace, folder: Path, progress: Progress) -> Runs:
    files = {split: data_file(options.data, study.data_set, split) for split in ("train", "dev", "test")}
    seeds = range(options.seed, options.seed + options.seeds)
    jobs = [(model, seed) for model in options.models for seed in seeds]
    runs: dict[str, list[Run]] = {model: [] for model in options.models}
    for number, (model, seed) in enumerate(jobs, 1):
        progress.say(f"[{number}/{len(jobs)}] {study.data_set}, {model}, seed {seed}")
        checkpoint = folder / f"{model}-{seed}.pt"
        training = _trained(study, model, seed, files, checkpoint, options, progress)
        # The audit keeps its own seed, so that every model meets the same examples.
        settings = study.audit(model) | ({"examples": options.examples} if options.examples else {})
        report = audited_once(checkpoint, files["test"], checkpoint.with_suffix(""), settings, options.device, progress)
        runs[model].append(Run(checkpoint, training, report))
    return runs


def _trained(
    study: Study, model: str, seed: int, files: Mapping[str, Path], target: Path, options: Namespace, progress: Progress
) -> dict[str, Any]:
    own = dict(study.models[model])
    given = {"epochs": options.epochs, "max_length": options.max_length, "seed": seed, "device": options.device}
    recipe = families.recipe_for(own.pop("arch"), own | given)
    source = options.embeddings if study.has_words and options.embeddings != "none" else None

    def make() -> dict[str, Any]:
        vectors = vector_source(source) if source else None
        checkpoint = families.train(files["train"], files["dev"], Fields(), recipe, progress, vectors)
        checkpoint.save(target)
        with torch.no_grad():
            return checkpoint.training | study.measure(checkpoint, files["test"])

    inputs = {split: sha256(file) for split, file in files.items()}
    return once(target, inputs | asdict(recipe) | {"embeddings": source_identity(source)}, make)


def written(text: str, folder: Path, figures: Iterable[Path]) -> str:
    """Saves the tables, and returns what to print."""
    write_file(folder / "tables.md", text.encode())
    return text + "\n" + "".join(f"Wrote {path}\n" for path in (folder / "tables.md", *figures))
