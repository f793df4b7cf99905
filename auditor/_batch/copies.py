"""Finds checkpoints that are one model under two names, such as a run's final model and its best epoch."""

import re
import threading
from collections.abc import Sequence

from auditor._batch.identity import is_same_model
from auditor._batch.job import Identity
from auditor._render.short_names import short_names


class Originals:
    """The first name under which each model came. Safe to use from several threads."""

    def __init__(self) -> None:
        self._seen: dict[str, Identity] = {}
        self._lock = threading.Lock()

    def of(self, checkpoint: str, identity: Identity) -> str:
        """Its own name, if no other has been this model."""
        with self._lock:
            first = next((name for name, seen in self._seen.items() if is_same_model(seen, identity)), checkpoint)
            self._seen.setdefault(first, identity)
            return first


def numbered_first(checkpoints: Sequence[str]) -> list[str]:
    """`epoch-3.pt` has a place in the order of training and `best.pt` has none, so the latter is the copy."""
    short = dict(zip(checkpoints, short_names(checkpoints), strict=True))
    return sorted(checkpoints, key=lambda checkpoint: not re.search("[0-9]", short[checkpoint]))
