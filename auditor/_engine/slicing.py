"""Sorts examples into slices: by predicted class, by length, and by the user's columns."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from auditor._core.audit import Audit
from auditor._core.example import Example
from auditor._data.labels import label_text

MOST_CLASSES, MOST_VALUES = 12, 24
_FEWEST_OF_A_LENGTH = 16
_LONGEST_NAME = 40
_POOLED, _EMPTY = "(rarer)", "(empty)"


@dataclass(frozen=True)
class Dimension:
    name: str
    value_of: Callable[[Example], str]
    values: Sequence[str]  # those that are known to occur, or may
    needs_prediction: bool = False
    is_private: bool = False  # its values are cells of the data

    def slice_of(self, example: Example) -> str:
        return f"{self.name}={self.value_of(example)}"


def dimensions(audit: Audit, columns: Sequence[str]) -> list[Dimension]:
    """Call it once the first examples are drawn."""
    by_class = [_by_class(audit)] if audit.traits.task.labels else []
    return [*by_class, _by_length(audit), *(_by_column(audit, column) for column in columns)]


def _pooling(counts: Counter[str], most: int) -> tuple[Callable[[str], str], list[str]]:
    ranked = sorted(counts, key=lambda value: (-counts[value], value))
    own = ranked if len(ranked) <= most else ranked[: most - 1]
    known = set(own)
    return (lambda value: value if value in known else _POOLED), own + [_POOLED] * (len(own) < len(ranked))


def _by_class(audit: Audit) -> Dimension:
    task = audit.traits.task
    counts = Counter(example.target.prediction for example in audit.sample.drawn)
    if task.only is None and (task.exclusive or task.independent):  # a tagger never predicts most of its tags
        counts.update(dict.fromkeys(task.labels, 0))
    pooled, values = _pooling(counts, MOST_CLASSES)
    return Dimension("predicted", lambda example: pooled(example.target.prediction), values, needs_prediction=True)


def _by_length(audit: Audit) -> Dimension:
    """Each range is twice as long as the last. One with very few records joins its neighbour."""
    lengths = audit.sample.lengths
    known = np.array(list(lengths.values()))
    edges: list[int] = []
    for edge in (2**power for power in range(3, int(known.max()).bit_length())):
        below, above = ((known >= max(edges, default=0)) & (known < edge)).sum(), (known >= edge).sum()
        edges += [edge] if min(below, above) >= _FEWEST_OF_A_LENGTH else []
    starts = [int(known[known >= edge].min()) for edge in (0, *edges)]
    names = [f"{start}-{end - 1}" for start, end in zip(starts, edges, strict=False)] + [f"{starts[-1]}+"]
    return Dimension("length", lambda example: names[bisect_right(edges, lengths[example.record.row])], names)


def _by_column(audit: Audit, column: str) -> Dimension:
    def cell(example: Example) -> str:
        return (label_text(example.record.columns.get(column)) or _EMPTY)[:_LONGEST_NAME]

    name = f"column {column}" if column in ("predicted", "length") else column
    counts: Counter[str] = Counter()
    for example in audit.sample.typical:
        counts[cell(example)] += example.record.copies
    with suppress(ValueError):
        if len(counts) > MOST_VALUES:  # a number with many values is sliced at its quartiles
            edges = np.unique(
                np.quantile([float(each) for each in counts.elements() if each != _EMPTY], [0.25, 0.5, 0.75])
            )
            names = [f"up to {edge:g}" for edge in edges] + [f"over {edges[-1]:g}"]

            def quartile(example: Example) -> str:
                with suppress(ValueError):
                    return names[int(np.searchsorted(edges, float(cell(example))))]
                return _EMPTY

            return Dimension(name, quartile, names + [_EMPTY] * (_EMPTY in counts), is_private=True)
    pooled, values = _pooling(counts, MOST_VALUES)
    return Dimension(name, lambda example: pooled(cell(example)), values, is_private=True)
