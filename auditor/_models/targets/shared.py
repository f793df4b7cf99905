"""What several tasks have in common."""

from collections.abc import Sequence
from math import log
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from auditor._core.skill import CHECK_THE_MODEL, FEWEST, Skill, beyond_chance
from auditor._util.causes import Cause

_FEWEST_OTHERS = 5
_NEAR_CHANCE = Cause(
    "near-chance", "the model is right {right:.0%} of the time, near chance ({chance:.0%})", remedy=CHECK_THE_MODEL
)


def can_tell(truths: np.ndarray) -> bool:
    """With nearly one label in the data, a model that is wrong cannot be told from data that is hard."""
    return len(truths) >= FEWEST and len(truths) - np.unique(truths, return_counts=True)[1].max() >= _FEWEST_OTHERS


def all_hold(parts: list[Tensor]) -> Tensor:
    """Two classes: some part of the prediction changes, or every part (given as log-odds) holds."""
    log_probability = logsigmoid(torch.stack(parts)).sum(0).clamp(max=-1e-300)
    return torch.stack([torch.log(-torch.expm1(log_probability)), log_probability], dim=-1)


def skill_of_hits(hits: Sequence[bool], chance: float) -> Skill | None:
    if len(hits) < FEWEST:
        return None
    right = float(np.mean(hits))
    return Skill.of(beyond_chance(right, chance), _NEAR_CHANCE.of(right=right, chance=chance))


def items_of(label: Any) -> list[Any]:
    return [item for item in (label if isinstance(label, list) else [label]) if isinstance(item, str | int | float)]


def offset_of(cutoff: float | None) -> float | None:
    return None if cutoff is None else log((1 - cutoff) / cutoff)
