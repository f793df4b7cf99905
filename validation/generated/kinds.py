"""From a draw's number to a kind whose truth has been confirmed, and to its audit."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import auditor
from validation.auditing import generator
from validation.generated import heatmaps
from validation.generated.corpus import IDS, Corpus, draw_corpus
from validation.generated.design import WEIGHTINGS, Design, dark_in_a_quarter, mixed, weighted
from validation.generated.model import PlantedNet, build_net
from validation.generated.proof import measured_truth

ATTEMPTS = 20


@dataclass(frozen=True)
class GeneratedKind:
    number: int
    design: Design
    corpus: Corpus
    net: PlantedNet
    scores: np.ndarray  # the attention, or the supplied heatmaps
    redraws: int

    def audit(self) -> auditor.Report:
        design = self.design
        model = auditor.wrap(self.net, str.split, IDS, task="score" if design.output == "score" else None, pad_to=0)
        with TemporaryDirectory() as folder:
            options: dict[str, Any] = {"methods": ["attention"], "checks": ["erasure", "permutation"]}
            if design.explanation == "heatmap":
                path = Path(folder) / "heatmaps.parquet"
                heatmaps.write(path, self.corpus, self.scores)
                options = {"methods": ["custom"], "require": ["custom"], "checks": ["erasure"], "attributions": path}
            if design.group_shares:
                options["slice_by"] = ["group"]
            return auditor.audit(model, self.corpus.records(design), seed=self.number, device="cpu", **options)


def mixed_kind(number: int) -> GeneratedKind:
    rng = generator("generated", number)
    faithful = rng.random() < 0.5  # drawn once, so that redraws favour neither truth
    return _confirmed(number, rng, lambda: mixed(rng, faithful))


def weighted_kind(number: int) -> GeneratedKind:
    rng = generator("weighted", number)
    faithful = rng.random() < 0.5
    return _confirmed(number, rng, lambda: weighted(rng, faithful, WEIGHTINGS[number % len(WEIGHTINGS)]))


def quarter_kind(number: int) -> GeneratedKind:
    rng = generator("quarter", number)
    return _confirmed(number, rng, lambda: dark_in_a_quarter(rng, redundant=number % 2 == 1))


def _confirmed(number: int, rng: np.random.Generator, draw_design: Callable[[], Design]) -> GeneratedKind:
    for redraws in range(ATTEMPTS):
        design = draw_design()
        corpus = draw_corpus(design, rng)
        net = build_net(design, corpus, rng).eval()
        scores = net.read(corpus.ids)[1] if design.explanation == "attention" else heatmaps.paint(design, corpus, rng)
        if measured_truth(design, corpus, net, scores, rng) == design.truth:
            return GeneratedKind(number, design, corpus, net, scores, redraws)
    raise RuntimeError(f"Draw {number} never did what it was designed to, so its truth is unknown.")
