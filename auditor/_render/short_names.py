"""Names for checkpoints without the part of their paths that they share."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePath


def short_names(names: Sequence[str]) -> list[str]:
    """A Trainer's own folder, which holds the others, is its `final` model."""
    paths = [PurePath(name).parts for name in names]
    if len(paths) == 1:
        return [PurePath(names[0]).name or names[0]]
    shared = len(list(takewhile(lambda level: len(set(level)) == 1, zip(*paths, strict=False))))
    short = [str(PurePath(*parts[shared:])) if parts[shared:] else "final" for parts in paths]
    return short if len(set(short)) == len(short) else list(names)
