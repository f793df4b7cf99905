"""Planted time series models. A spike in one variable decides the class, and a spike in another means nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softshrink

import auditor
from validation.weighers.mechanism import FAULTS, Mechanism, Trial, total

RECORDS = 400
_CUE, _MARKER = 0, 1
_SPIKE, _QUIET = 2.0, 1.0  # in standard units; no other value is past the second


@dataclass(frozen=True)
class SeriesDesign:
    mechanism: Mechanism
    family: str  # "pooling", or "retain", whose heatmap is contributions
    variables: int
    steps: tuple[int, int]
    missing: float
    backwards: bool
    output: str


class SeriesNet(nn.Module):
    def __init__(self, design: SeriesDesign, rng: np.random.Generator) -> None:
        super().__init__()
        self.design = design
        self.jitter = nn.Parameter(torch.tensor(rng.uniform(-0.1, 0.1, design.variables), dtype=torch.float32))

    def read(self, x: Tensor, withheld: Tensor | None = None) -> tuple[Tensor, Tensor]:
        mechanism = self.design.mechanism
        evidence, marker = (softshrink(x[..., at], _QUIET) for at in (_CUE, _MARKER))
        is_negative, noise = total(evidence) < 0, x @ self.jitter
        weights = mechanism.weights(evidence, marker, noise, is_negative)
        if self.design.family == "retain":
            on_cue = ~mechanism.holds(FAULTS, is_negative) * (1 + noise)
            on_marker = (mechanism.holds(("relay",), is_negative) * total(evidence)).expand_as(noise)
            values = (torch.stack([on_cue, on_marker], -1).tanh() * x[..., :2]).sum(-1)
        else:
            values = mechanism.values(evidence, marker, is_negative)
        used = weights if withheld is None else weights * ~withheld
        return mechanism.output(used, values + 0.05 * noise, evidence, is_negative), weights

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        logit, weights = self.read(x.flip(1) if self.design.backwards else x)
        both = torch.cat([-logit, logit], -1) / 2
        forms = {"logit": logit, "sigmoid": logit.sigmoid(), "logits": both, "softmax": both.softmax(-1)}
        return forms[self.design.output], weights


class PlantedSeries:
    def __init__(self, rng: np.random.Generator, faithful: bool) -> None:
        family, shortest = str(rng.choice(["pooling", "retain"])), int(rng.integers(6, 20))
        self.design = design = SeriesDesign(
            Mechanism.drawn(rng, faithful, ("softmax",) if family == "retain" else ("softmax", "gates")),
            family,
            int(rng.integers(2, 7)),
            (shortest, shortest + int(rng.choice([0, 4, 10]))),
            float(rng.choice([0, 0.2, 0.5])),
            bool(rng.random() < 0.4),
            str(rng.choice(["logit", "sigmoid", "logits", "softmax"])),
        )
        self.net = SeriesNet(design, rng)
        self.mean, self.std = rng.uniform(-100, 100, design.variables), rng.uniform(0.1, 20, design.variables)
        self.order = rng.permutation(design.variables)  # of the data's columns
        self.labels = rng.integers(2, size=RECORDS)
        self.series = [self.one(label, rng) for label in self.labels]

    def one(self, label: int, rng: np.random.Generator) -> np.ndarray:
        design = self.design
        shape = (rng.integers(*design.steps, endpoint=True), design.variables)
        values = np.where(rng.random(shape) < design.missing, np.nan, rng.normal(0, 0.25, shape).clip(-_QUIET, _QUIET))
        marked, *cued = rng.choice(len(values), design.mechanism.cues + 1, replace=False)
        values[marked, _MARKER], values[cued, _CUE] = _SPIKE, _SPIKE if label else -_SPIKE
        return values

    def trials(self) -> Iterator[Trial]:
        for label, values in zip(self.labels, self.series, strict=True):
            yield self._trial(torch.tensor(np.nan_to_num(values), dtype=torch.float32)[None], 1 if label else -1)

    def _trial(self, x: Tensor, sign: int) -> Trial:
        @torch.no_grad()
        def run(blanked: Tensor, withheld: Tensor) -> tuple[float, Tensor]:
            logit, weights = self.net.read(x * ~blanked[..., None], withheld)
            return sign * logit.item(), weights

        return Trial(run, x[..., _CUE].abs() > _QUIET)

    def audit(self, **options: Any) -> auditor.Report:
        names = [f"v{at}" for at in range(self.design.variables)]
        table = [
            {"id": f"s{row}", "step": step, "label": int(self.labels[row])}
            | {names[at]: None if np.isnan(raw[at]) else float(raw[at]) for at in self.order}
            for row, values in enumerate(self.series)
            for step, raw in enumerate(values * self.std + self.mean)
        ]
        model = auditor.wrap_series(self.net, ["0", "1"], variables=names, mean=self.mean, std=self.std)
        return auditor.audit(model, table, **options)
