"""One number for each record, as from a regression or a ranker."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isfinite

import numpy as np
from torch import Tensor

from auditor._core.example import Example
from auditor._core.probe import Probe
from auditor._core.skill import Skill
from auditor._core.target import Target
from auditor._core.task import Task
from auditor._data.labels import label_text
from auditor._models.targets.shared import can_tell
from auditor._results.design import Doubt
from auditor._util.causes import Cause
from auditor._util.errors import AuditError

_FOLLOWS = 0.5  # rank correlation
_FAR_NARROWER = 0.25
_UNTRAINED = Cause(
    "near-chance",
    "the scorer looks untrained: its scores {problem} (rank correlation {correlation:.2f})",
    remedy="If those are not its labels, use --label-field none",
)


@dataclass(frozen=True)
class Score(Task):
    on_label_scale: bool = True  # a ranker's scores only order the answers
    name = "score"
    is_score = True

    @classmethod
    def of(cls, width: int, labels: tuple[str, ...] | None, context_segment: int = 0) -> Task:
        cls._require_width(width, 1)
        return cls()

    def choose(self, example: Example, outputs: Tensor, rng: np.random.Generator) -> Target | Cause:
        return Target(f"{outputs.item():.6g}")

    def named(self, example: Example, label: str) -> Target:
        raise AuditError("--target chooses a class, and this model gives a score. Leave it out.")

    def skill(self, examples: Sequence[Example], labels: Sequence[object], probe: Probe) -> Skill | None:
        """An untrained scorer reacts, in its own tiny spread, just as a trained one does. Only labels can tell."""
        from scipy.stats import spearmanr  # slow to import

        pairs = []
        for example in examples:
            with suppress(ValueError):
                if isfinite(truth := float(label_text(example.record.label) or "")):
                    pairs.append((float(probe.reference(example)), truth))
        scores, truths = np.array(pairs).reshape(-1, 2).T
        if not can_tell(truths):
            return None
        correlation = float(spearmanr(scores, truths).statistic) if np.ptp(scores) else 0.0
        # As a share of the most that these labels allow, which is little if nearly all are equal.
        value = abs(correlation) / float(spearmanr(np.arange(len(truths)), np.sort(truths)).statistic)
        if self.on_label_scale and scores.std() < _FAR_NARROWER * truths.std() and value < _FOLLOWS:
            problem = "vary far less than the labels, and do not follow them"
            return Skill(value, Doubt(_UNTRAINED.of(problem=problem, correlation=correlation), of_weakness=True))
        return Skill.of(value, _UNTRAINED.of(problem="do not follow the labels", correlation=correlation))
