"""Gives each list of token scores its record, and each token its place there."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from auditor._data.heatmaps.alignment import Alignment, align, letters_of
from auditor._data.heatmaps.heatmaps import ByClass, Claim, ClassName, Heatmaps, TokenScores
from auditor._data.records.dataset import Dataset
from auditor._data.records.heatmap_rules import ScoredSpan
from auditor._data.records.record import Record
from auditor._data.series.record import SeriesRecord
from auditor._util.errors import AuditError
from auditor._util.wording import counted

_MOST_MISSED, _MOST_MISSED_IN_ONE = 0.1, 0.5  # shares of the words
_SHIFTS = {1: "the next record. Rows count from 1, so add 1 to each", -1: "the record before. Subtract 1 from each row"}
_SHIFTS_TRIED = 32

Found = dict[int, tuple[int, Alignment]]  # by entry: its row, and its tokens' places


def placed(blank: Heatmaps, entries: Sequence[TokenScores], dataset: Dataset) -> Heatmaps:
    """An entry with no row belongs to the record at its own place in the list, or else to the one with its text."""
    name, has_tokens = blank.name, {entry.tokens is not None for entry in entries}
    if len(has_tokens) > 1:
        raise AuditError(f"Some heatmaps in {name} have their tokens, and some do not. Give all of them alike.")
    if dataset.kind != "text":
        if True in has_tokens:
            raise AuditError(f"{name} scores words, and {dataset.name} holds time series. Give each cell a score.")
        rows, spans = _rows_in_data(name, entries, dataset), _of_cells(name, entries, dataset)
        return _assembled(blank, entries, rows, spans)
    widths = {scores.shape[-1] for entry in entries for scores in entry.scores.values() if scores.ndim > 1}
    entries = [_one_score_each(entry, f"{name}, item {number}") for number, entry in enumerate(entries, 1)]
    notes = [f"{name} has several numbers for each token, as an embedding has. They were summed."] if widths else []
    if True in has_tokens:
        found = _found(name, entries, dataset)
        rows = [found[number][0] for number in range(len(entries))]
        spans = [_of_tokens(entry, found[number][1]) for number, entry in enumerate(entries)]
        if missed := sum(alignment.missed for _, alignment in found.values()):
            notes.append(f"{counted(missed, 'word')} in {name} not found in the text, and ignored.")
    else:
        rows, spans = _rows_in_data(name, entries, dataset), list(map(_of_positions, entries))
    blank = replace(
        blank, notes=(*blank.notes, *notes), by_position=False in has_tokens, summed_widths=frozenset(widths)
    )
    return _assembled(blank, entries, rows, spans)


def _one_score_each(entry: TokenScores, where: str) -> TokenScores:
    scores = {name: own.sum(-1) if own.ndim == 2 else own for name, own in entry.scores.items()}
    for own in scores.values():
        if own.ndim > 1 or (entry.tokens is not None and len(own) != len(entry.tokens)):
            tokens = "" if entry.tokens is None else f" for {counted(len(entry.tokens), 'token')}"
            raise AuditError(f"{where} has scores of shape {list(own.shape)}{tokens}. Give one score for each token.")
    return replace(entry, scores=scores)


def _rows(entries: Sequence[TokenScores]) -> list[int]:
    return [entry.row or number for number, entry in enumerate(entries, 1)]


def _rows_in_data(name: str, entries: Sequence[TokenScores], dataset: Dataset) -> list[int]:
    rows, total = _rows(entries), sum(1 for _ in dataset.records())
    if max(rows, default=0) > total:
        raise AuditError(
            f"{name} scores record {max(rows):,}, and the data has {total:,}. Audit the data that it is of."
        )
    return rows


def _aligned(entry: TokenScores, record: Record) -> Alignment:
    texts = [(0, record.text), *([] if record.pair is None else [(1, record.pair)])]
    return align(entry.tokens or [], [text for text in texts if entry.segment in (None, text[0])])


def _at_rows(entries: Sequence[TokenScores], rows: Sequence[int], dataset: Dataset) -> Found:
    by_row = defaultdict(list)
    for number, row in enumerate(rows):
        by_row[row].append(number)
    return {
        number: (record.row, _aligned(entries[number], record))
        for record in dataset.records()
        for number in by_row.get(record.row, ())
    }


def _found(name: str, entries: Sequence[TokenScores], dataset: Dataset) -> Found:
    found = _at_rows(entries, rows := _rows(entries), dataset)
    found |= _by_text(entries, found, dataset)
    words, missed = (sum(getattr(each, count) for _, each in found.values()) for count in ("words", "missed"))
    lost = [n for n in range(len(entries)) if n not in found or _missed_share(found[n][1]) > _MOST_MISSED_IN_ONE]
    if not lost and missed <= _MOST_MISSED * words:
        return found
    for shift, advice in _SHIFTS.items() if entries[0].row else ():
        tried = _at_rows(entries[:_SHIFTS_TRIED], [row + shift for row in rows[:_SHIFTS_TRIED]], dataset)
        if len(tried) > 1 and not any(alignment.missed for _, alignment in tried.values()):
            raise AuditError(f"The words in {name} are not in their records, but they fit {advice}.")
    first = lost[0] if lost else next(number for number, (_, each) in found.items() if each.missed)
    extent = (
        f"{len(lost):,} of its {counted(len(entries), 'heatmap')}" if lost else f"{missed:,} of its {words:,} words"
    )
    raise AuditError(
        f"{name} does not fit {dataset.name}: {extent} cannot be found in the texts, the first for record "
        f"{rows[first]:,}. Audit the texts that were explained, or give each word's row, start and end.",
        quote=" ".join((entries[first].tokens or [])[:12])[:80],
    )


def _missed_share(alignment: Alignment) -> float:
    return alignment.missed / max(2, alignment.words)


def _by_text(entries: Sequence[TokenScores], found: Found, dataset: Dataset) -> Found:
    """Heatmaps are often made for a sample of the data. Of records with one text, each takes the next."""
    letters = {number: letters_of(entry.tokens or []) for number, entry in enumerate(entries) if entry.row is None}
    own = {row: number for number, (row, _) in found.items() if number in letters}
    waiting = defaultdict(list)
    for number, spelled in letters.items():
        waiting[spelled].append(number)
    matches: dict[str, list[Record]] = defaultdict(list)
    stays = set()
    for record in dataset.records() if letters else ():
        for spelled in {letters_of(record.texts), letters_of(record.texts[::-1])} & waiting.keys():
            if letters.get(own.get(record.row, -1)) == spelled:
                stays.add(own[record.row])
            matches[spelled].append(record)
    moved = {}
    for spelled, records in matches.items():
        free = [record for record in records if own.get(record.row) not in stays] or records
        for place, number in enumerate(number for number in waiting[spelled] if number not in stays):
            record = free[min(place, len(free) - 1)]
            moved[number] = record.row, _aligned(entries[number], record)
    return moved


def _of_tokens(entry: TokenScores, alignment: Alignment) -> ByClass:
    return {
        name: [
            ScoredSpan(*place, score)
            for places, score in zip(alignment.places, scores.tolist(), strict=True)
            for place in places
        ]
        for name, scores in entry.scores.items()
    }


def _of_positions(entry: TokenScores) -> ByClass:
    return {
        name: [ScoredSpan(0, at, at + 1, score) for at, score in enumerate(scores.tolist())]
        for name, scores in entry.scores.items()
    }


def _of_cells(name: str, entries: Sequence[TokenScores], dataset: Dataset) -> list[ByClass]:
    shapes = {record.row: record.series.shape for record in dataset.records() if isinstance(record, SeriesRecord)}
    for row, entry in zip(_rows(entries), entries, strict=True):
        for scores in entry.scores.values():
            if scores.shape != shapes[row] and (1, *scores.shape) != shapes[row]:
                raise AuditError(
                    f"{name} has scores of shape {list(scores.shape)} for record {row:,}, whose steps and variables "
                    f"are {list(shapes[row])}. Give one score for each cell."
                )
    return [
        {
            name: [
                ScoredSpan(at, step, step + 1, float(score)) for (step, at), score in np.ndenumerate(np.atleast_2d(own))
            ]
            for name, own in entry.scores.items()
        }
        for entry in entries
    ]


def _assembled(
    blank: Heatmaps, entries: Sequence[TokenScores], rows: Sequence[int], spans: Sequence[ByClass]
) -> Heatmaps:
    by_class: dict[int, ByClass] = defaultdict(dict)
    claims: dict[int, Claim] = {}
    seen: set[tuple[int, int | None, ClassName | None]] = set()
    repeats = 0
    for entry, row, own in zip(entries, rows, spans, strict=True):
        claims.setdefault(row, entry.claim)
        keys = {(row, entry.segment, name) for name in own}
        if keys & seen and entry.row:
            raise AuditError(f"{blank.name} scores record {row:,} twice. Keep one heatmap, or state each one's class.")
        repeats += bool(keys & seen)
        for name in (name for name in own if (row, entry.segment, name) not in seen):
            by_class[row].setdefault(name, []).extend(own[name])
        seen |= keys
    notes = [f"{counted(repeats, 'further heatmap')} of the same text in {blank.name} left out."] if repeats else []
    return replace(blank, by_class=dict(by_class), claims=claims, notes=(*blank.notes, *notes))
