"""Matches a user's heatmaps to the records."""

from collections.abc import Iterator
from dataclasses import replace

from auditor._data.heatmaps.heatmaps import Heatmaps
from auditor._data.records.dataset import Dataset
from auditor._data.records.record import Record
from auditor._util.errors import AuditError
from auditor._util.seeds import digest
from auditor._util.wording import counted, listed


def with_heatmaps(dataset: Dataset, *sources: Heatmaps) -> Dataset:
    """Only the records that have a heatmap from every source."""
    shared = set.intersection(*(set(each.by_row) for each in sources))
    if not shared:
        raise AuditError(
            f"No record has a heatmap in each of {listed([each.name for each in sources])}, so they cannot be "
            "compared. Make them for the same records, or audit each alone."
        )
    empty = frozenset().union(*(each.empty_rows for each in sources))
    chosen: dict[str, tuple[bytes, bytes, int]] = {}
    total = covered = 0
    for record in dataset.records():
        total += record.row not in empty
        if record.row in shared:
            covered += 1
            # Copies are audited once. Which one's heatmap is used must not depend on the order of the file.
            rest = digest(record.precedence, ascii(record.label))
            spans = (each.by_row[record.row] for each in sources)
            candidate = digest(record.text, record.pair, *spans), rest, record.row
            chosen[record.key] = min(chosen.get(record.key, candidate), candidate)
    rows = {row for *_, row in chosen.values()}
    for note in (note for each in sources for note in each.notes):
        dataset.note(note)
    if covered < total:
        where = sources[0].name if len(sources) == 1 else "every source"
        dataset.note(
            f"Only the {covered:,} of {total:,} records with a heatmap in {where} were sampled. "
            "The verdict speaks for the rest only if those were chosen at random."
        )
    if copies := covered - len(rows):
        dataset.note(f"{counted(copies, 'heatmap')} of repeated inputs left out: each input is audited once.")

    def records() -> Iterator[Record]:
        return (record for record in dataset.records() if record.row in rows)

    return replace(dataset, records=records)
