"""The work on recent prompts. A causal model redoes only what follows the start that a row shares with one."""

import numpy as np
from torch import Tensor

States = list[tuple[Tensor, ...]]  # for each layer
_MOST_BYTES, _MOST_PROMPTS = 400_000_000, 32


class Prefixes:
    def __init__(self) -> None:
        self._kept: list[tuple[np.ndarray, States]] = []  # the last is the latest to be used

    def longest(self, ids: np.ndarray, whole: bool = False) -> tuple[int, States]:
        """How many of the first ids some kept prompt shares, and its states. With `whole`, all of both or none."""
        shared = [np.array_equal(ids, kept) * len(ids) if whole else _shared(ids, kept) for kept, _ in self._kept]
        if not any(shared):
            return 0, []
        best = int(np.argmax(shared))
        self._kept.append(self._kept.pop(best))
        return int(shared[best]), self._kept[-1][1]

    def keep(self, ids: np.ndarray, states: States) -> None:
        if not any(np.array_equal(ids, kept) for kept, _ in self._kept):
            self._kept.append((ids, states))
        while len(self._kept) > _MOST_PROMPTS or (len(self._kept) > 1 and self._bytes() > _MOST_BYTES):
            del self._kept[0]

    def clear(self) -> None:
        self._kept.clear()

    def _bytes(self) -> int:
        return sum(tensor.nbytes for _, states in self._kept for layer in states for tensor in layer)


def _shared(one: np.ndarray, other: np.ndarray) -> int:
    length = min(len(one), len(other))
    return int(np.append(one[:length] != other[:length], True).argmax())
