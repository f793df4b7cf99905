"""Matches a user's heatmaps to the records."""

from collections.abc import Iterator
from dataclasses import replace

from auditor._data.heatmaps.reading import Heatmaps
from auditor._data.records.dataset import Dataset
from auditor._data.records.record import Record
from auditor._util.seeds import digest
from auditor._util.wording import counted


def with_heatmaps(dataset: Dataset, heatmaps: Heatmaps) -> Dataset:
    """Only the records that have a heatmap. Refuses heatmaps that were not made for these records."""
    fit = dataset.heatmap_rules.fit(heatmaps.name, heatmaps.by_row)
    chosen: dict[str, tuple[bytes, bytes, int]] = {}
    total = 0
    for record in dataset.records():
        total = record.row
        fit.add(record)
        if spans := heatmaps.by_row.get(record.row):
            # Copies are audited once. Which one's heatmap is used must not depend on the order of the file.
            rest = digest(record.precedence, ascii(record.label))
            candidate = digest(record.text, record.pair, spans), rest, record.row
            chosen[record.key] = min(chosen.get(record.key, candidate), candidate)
    fit.check(total)
    rows = {row for *_, row in chosen.values()}
    for note in heatmaps.notes:
        dataset.note(note)
    if len(heatmaps.by_row) < total:
        dataset.note(
            f"Only the {len(heatmaps.by_row):,} of {total:,} records with a heatmap in {heatmaps.name} were sampled. "
            "The verdict speaks for the rest only if those were chosen at random."
        )
    if copies := len(heatmaps.by_row) - len(rows):
        dataset.note(f"{counted(copies, 'heatmap')} of repeated inputs left out: each input is audited once.")

    def records() -> Iterator[Record]:
        return (record for record in dataset.records() if record.row in rows)

    return replace(dataset, records=records)
