"""The logits of rows that have been run, so that no method or check runs one again."""

from collections.abc import Hashable
from itertools import islice

import numpy as np

_MOST_KEPT = 32_000_000  # bytes
_OF_AN_ENTRY = 400  # beside its numbers


class ScoredRows(dict[Hashable, np.ndarray]):
    def __init__(self) -> None:
        self._kept = self._bytes = 0

    def forget(self, keep: bool) -> None:
        """Drops the rows since the last call, unless they are to be kept and there is room."""
        new = list(islice(reversed(self), len(self) - self._kept))
        size = sum(self[key].nbytes + _OF_AN_ENTRY for key in new) if keep else 0
        if keep and self._bytes + size <= _MOST_KEPT:
            self._kept, self._bytes = len(self), self._bytes + size
            return
        for key in new:
            del self[key]
