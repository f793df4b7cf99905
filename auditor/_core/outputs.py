"""How far one output is from another. A single column is a score, already divided by its spread."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log

import numpy as np
import torch
from torch import Tensor

from auditor._util.failures import NOT_FINITE, ModelFailed

# How much float32 logits can differ between batches: by their distance apart, and by their size.
_LOGIT_NOISE, _ROUNDING = 1e-5, 5e-7
SWITCHED_OFF = 1e4  # a class this far below the first cannot win, whether it was set to -1e5 or to -inf


def finite(outputs: Tensor, row: int) -> Tensor:
    if not outputs.isfinite().all():
        raise ModelFailed(
            f"The model's output is not finite for record {row}, whole or with parts changed. "
            "Check the weights for NaN, or try the other --hide.",
            NOT_FINITE,
        )
    return outputs


def is_score(logits: Tensor) -> bool:
    return logits.shape[-1] == 1


def log_odds(logits: Tensor, target: int) -> Tensor:
    if is_score(logits):
        return logits[..., 0]
    others = torch.cat([logits[..., :target], logits[..., target + 1 :]], dim=-1)
    return logits[..., target] - others.logsumexp(-1)


def two_classes(logit: Tensor) -> Tensor:
    return torch.stack([torch.zeros_like(logit), logit], dim=-1)


def mean_of_samples(logits: Tensor) -> Tensor:
    """From `[rows, samples, classes]` to the logarithms of the mean probabilities."""
    return logits.log_softmax(-1).logsumexp(1) - log(logits.shape[1])


def tvd(logits: Tensor, reference: Tensor) -> Tensor:
    if is_score(logits):
        return (logits - reference).abs()[..., 0]
    return (logits.softmax(-1) - reference.softmax(-1)).abs().sum(-1) / 2


@dataclass(frozen=True)
class Effect:
    """What each of several changes to one example did to its output."""

    shift: np.ndarray  # of the target's log-odds
    drop: np.ndarray  # of the target's probability
    tvd: np.ndarray
    noise: np.ndarray  # the float error in `drop` and `tvd`

    @classmethod
    def of(cls, logits: Tensor, reference: Tensor, value: Callable[[Tensor], Tensor]) -> "Effect":
        """`value` gives the explained number."""
        before, after = value(reference), value(logits)
        if is_score(logits):
            drop, noise = before - after, _LOGIT_NOISE + 4 * _ROUNDING * logits[..., 0].abs()
        else:
            # Through the other classes' share, which does not saturate for a confident prediction.
            drop = torch.sigmoid(-after) - torch.sigmoid(-before)
            leading = logits.topk(2).values  # only classes that compete add to the error
            apart = (leading[..., 0] - leading[..., 1]).clamp(1, 100)
            noise = _LOGIT_NOISE * apart + _ROUNDING * leading[..., 0].abs()
            noise = noise * (2 - logits.softmax(-1).amax(-1) - reference.softmax(-1).amax(-1))
        return cls((after - before).numpy(), drop.numpy(), tvd(logits, reference).numpy(), noise.numpy())
