"""Trains and audits one model on one data set."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from auditor import Report
from auditor._cli.train import vector_source
from auditor._data import Fields
from auditor._training.pooled import Recipe, train
from auditor._util.progress import Progress
from reproduce.accuracy import accuracy_on
from reproduce.jain_wallace.paper import CONTROL, Setup
from reproduce.steps import audited_once, data_file, once, sha256, source_identity

_CHECKS = ("erasure", "permutation", "agreement")
_SEARCHED_EXAMPLES = 32


@dataclass(frozen=True)
class Job:
    name: str  # of the data set
    model: str  # an encoder, or the control
    setup: Setup
    data: Path
    out: Path
    embeddings: str | None
    seed: int
    device: str

    @property
    def checkpoint(self) -> Path:
        return self.out / self.name / f"{self.model}.pt"

    def file(self, split: str) -> Path:
        return data_file(self.data, self.name, split)


@dataclass(frozen=True)
class Result:
    name: str
    model: str
    accuracy: float
    test_records: int
    report: Report | None = None  # the control has no heatmap to audit
    adversarial: Report | None = None

    def report_of(self, check: str) -> Report:
        report = self.adversarial if check == "adversarial" else self.report
        assert report is not None
        return report


def run(job: Job, progress: Progress) -> Result:
    trained = _trained(job, progress)
    result = Result(job.name, job.model, trained["accuracy"], trained["test_records"])
    if job.model == CONTROL:
        return result
    folder, examples = job.checkpoint.with_suffix(""), job.setup.examples
    if job.setup.columns[1] is None:
        report = _audited(job, folder, [*_CHECKS, "adversarial"], examples, progress)
        return replace(result, report=report, adversarial=report)
    # A pair model's read-out is not linear, so its adversary needs a search, which costs twenty times the rest.
    report = _audited(job, folder, [*_CHECKS, "plausibility"], examples, progress)
    apart = folder.with_name(f"{job.model}-adversarial")
    searched = _audited(job, apart, ["adversarial"], min(examples, _SEARCHED_EXAMPLES), progress)
    return replace(result, report=report, adversarial=searched)


def _trained(job: Job, progress: Progress) -> dict[str, Any]:
    setup, fields = job.setup, Fields(*job.setup.columns, "label")
    recipe = Recipe(
        architecture="bilstm" if job.model == CONTROL else job.model,
        attention="uniform" if job.model == CONTROL else "additive",
        embedding_size=setup.embedding_size,
        hidden_size=setup.hidden_size * (2 if job.model == "cnn" else 1),
        epochs=setup.epochs,
        max_length=setup.max_length,
        seed=job.seed,
        device=job.device,
    )
    source = job.embeddings if setup.pretrained else None

    def make() -> dict[str, Any]:
        vectors = vector_source(source) if source else None
        checkpoint = train(job.file("train"), job.file("dev"), fields, recipe, progress, vectors)
        checkpoint.save(job.checkpoint)
        return checkpoint.training | accuracy_on(checkpoint, job.file("test"), fields)

    inputs = {split: sha256(job.file(split)) for split in ("train", "dev", "test")}
    return once(job.checkpoint, inputs | asdict(recipe) | {"embeddings": source_identity(source)}, make)


def _audited(job: Job, folder: Path, checks: list[str], examples: int, progress: Progress) -> Report:
    text, pair = job.setup.columns
    settings = {"methods": ["attention"], "checks": checks, "examples": examples}
    settings |= {"text_field": text, "pair_field": pair, "seed": job.seed}
    return audited_once(job.checkpoint, job.file("test"), folder, settings, job.device, progress)
