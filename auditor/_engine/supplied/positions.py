"""Scores that come with no tokens, as Captum gives them, belong to the positions of the model's own input."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from auditor._core.example import Example
from auditor._core.input_kind import InputKind
from auditor._data import Dataset
from auditor._data.heatmaps import Heatmaps
from auditor._data.heatmaps.heatmaps import ByClass
from auditor._data.records.heatmap_rules import ScoredSpan
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed

# How a list of scores may lie over the input. All of a source's lists must lie the same way.
_WAYS = ("whole", "no special tokens", "padded after", "padded before", "uncut")


def on_words(heatmaps: Heatmaps, dataset: Dataset, kind: InputKind, limit: int | None) -> Heatmaps:
    if not heatmaps.by_position:
        return heatmaps
    by_way: dict[str, dict[int, ByClass]] = {way: {row: {None: []} for row in heatmaps.by_row} for way in _WAYS}
    for example in _examples(heatmaps, dataset, kind, limit):
        row = example.record.row
        scores = {name: np.array([span.score for span in own]) for name, own in heatmaps.by_class[row].items()}
        for way in list(by_way):
            read = kind.read(example.record, None) if way == "uncut" and example.truncated else example
            found = {name: _at_positions(own, read, way) for name, own in scores.items()}
            by_way[way][row] = {name: _spans(read, own) for name, own in found.items() if own is not None}
            if len(by_way[way][row]) < len(found):
                del by_way[way]
        if not by_way:
            raise AuditError(
                f"{heatmaps.name} has {len(heatmaps.by_row[row]):,} scores for record {row:,}, and the model reads it "
                f"as {example.length:,} tokens. Give a score for each token, in the order of the records, with 0 for "
                "any padding; or give each record's (tokens, scores)."
            )
    return replace(heatmaps, by_class=next(iter(by_way.values())), by_position=False)


def _examples(heatmaps: Heatmaps, dataset: Dataset, kind: InputKind, limit: int | None) -> Iterator[Example]:
    """The sample skips, and counts, those that are left out here."""
    for record in dataset.records():
        if record.row in heatmaps.by_row and not record.is_blank:
            with suppress(ModelFailed):
                if (example := kind.read(record, limit)).windows:
                    raise AuditError(
                        f"The model reads record {record.row:,} in several windows, so the scores in {heatmaps.name} "
                        "have no one place. Give each record's (tokens, scores)."
                    )
                yield example


def _at_positions(scores: np.ndarray, example: Example, way: str) -> np.ndarray | None:
    """None if they do not fit that way."""
    spare = len(scores) - example.length
    if way == "no special tokens":
        if len(scores) != len(example.content):
            return None
        whole = np.zeros(example.length)
        whole[example.content] = scores
        return whole
    if spare <= 0 or way in ("whole", "uncut"):
        return None if spare else scores
    own, padding = (scores[:-spare], scores[-spare:]) if way == "padded after" else (scores[spare:], scores[:spare])
    return None if padding.any() else own


def _spans(example: Example, scores: np.ndarray) -> list[ScoredSpan]:
    pairs = zip(example.units, example.per_unit(scores).tolist(), strict=True)
    return [ScoredSpan(unit.segment, unit.start, unit.end, score) for unit, score in pairs]
