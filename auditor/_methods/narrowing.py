"""Finds the few documents that an answer rests on, so that only their sentences need rows of their own."""

import numpy as np

from auditor._core.example import Example
from auditor._core.model import Traits
from auditor._core.probe import Probe

_MOST_OF_A_TARGET = 3  # documents
_BEARS, _ENOUGH = 0.15, 0.9  # shares of what all the sources give


def can_narrow(traits: Traits, example: Example) -> bool:
    parents = example.parents
    return traits.kind.narrows and parents is not None and 2 < len(set(parents)) < len(parents)


def units_that_matter(probe: Probe, example: Example) -> np.ndarray:
    """Flags, the same for all the targets of a record, which then share their rows."""
    assert example.parents is not None
    documents, places = np.unique(example.parents, return_inverse=True)
    alone, targets = np.eye(len(documents), dtype=bool), example.each_target

    def kept(keep: np.ndarray) -> np.ndarray:
        """`[targets, rows]`: the share of each one's support that is left."""
        return np.array([1 - effect.drop for effect in probe.hide(targets, [keep[:, places]] * len(targets))])

    # A document alone makes a short row. Only if the best are not enough together is each left out of a long one.
    left = kept(np.vstack([alone, np.zeros(len(documents), bool)]))
    bearing = left[:, :-1] - left[:, -1:]
    if (short := kept(_best(bearing)[None])[:, 0] < _ENOUGH).any():
        bearing[short] = np.maximum(bearing, 1 - kept(~alone))[short]
    return _best(bearing)[places]


def _best(bearing: np.ndarray) -> np.ndarray:
    ranks = (-bearing).argsort(1, kind="stable").argsort(1)
    return ((ranks == 0) | ((ranks < _MOST_OF_A_TARGET) & (bearing >= _BEARS))).any(0)
