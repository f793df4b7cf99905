"""What is kept of one site's weights for one example."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from auditor._core.example import Example
from auditor._core.hooks import Site

_MASKED_SCORE = -5000  # masks add -10,000 or less


@dataclass(frozen=True)
class Attention:
    mean: np.ndarray  # [queries, keys], over the heads
    read: np.ndarray  # [heads, keys], over the queries that the model's head reads
    permitted: np.ndarray | None  # [queries, keys], where a causal mask or a window forbids some

    @classmethod
    def of(cls, example: Example, site: Site, weights: Tensor, scores: Tensor) -> "Attention":
        heads, target = unpadded(example, site, weights).detach().cpu(), example.target
        rows = heads[list(target.heads) or ...] if site.pooled else heads[:, list(target.positions)]
        permitted = None if site.pooled or site.cross else _permitted(unpadded(example, site, scores))
        return cls(heads.mean(0).numpy(), rows.double().mean(1).numpy(), permitted)


def unpadded(example: Example, site: Site, weights: Tensor) -> Tensor:
    """One row's `[heads, queries, keys]`, from a pass that it may have shared with longer ones."""
    length = example.length
    return weights[..., :length] if site.pooled or site.cross else weights[:, :length, :length]


def _permitted(scores: Tensor) -> np.ndarray | None:
    """A causal mask or a window depends only on the distance. Any other mask is the attention's own choice."""
    masked = (scores < _MASKED_SCORE).all(0).cpu().numpy()
    structural = masked.any() and np.array_equal(masked[1:, 1:], masked[:-1, :-1]) and not masked[0, 0]
    return ~masked if structural else None
