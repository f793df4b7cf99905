"""Labelled texts that are only counted, and never edited: the training data, and the rest of a large file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from auditor._config.settings import Settings
from auditor._core.rereading import texts_of
from auditor._data import Data, Dataset, Fields, Record
from auditor._data.formats.table import Table
from auditor._data.kinds import dataset_in, table_in
from auditor._data.labels import match_labels
from auditor._data.sampling import pages
from auditor._engine.shortcuts.bench import Bench
from auditor._engine.shortcuts.corpus import Corpus
from auditor._util.errors import AuditError

MOST_RECORDS = 100_000


@dataclass(frozen=True)
class Others:
    dataset: Dataset
    records: Sequence[Record]
    is_all: bool

    @classmethod
    def of(cls, dataset: Dataset, seed: int) -> "Others":
        page = next(pages(dataset, seed, MOST_RECORDS))
        return cls(dataset, page.records, page.last)

    def labelled(self, name: str, classes: Sequence[str], held_out: Collection[str]) -> Corpus:
        """Without the records that have the keys `held_out`, or a label that is none of the classes."""
        match = match_labels([record.label for record in self.records], classes)
        found = [(record, match.class_of(record.label)) for record in self.records if record.key not in held_out]
        known = [(texts_of(record), label) for record, label in found if label is not None]
        return Corpus(name, [texts for texts, _ in known], [label for _, label in known])

    def predicted(self, name: str, bench: Bench, like: Record, held_out: Collection[str], most: int) -> Corpus:
        """Any other columns that the model reads are those of `like`."""
        texts = [texts_of(record) for record in self.records if record.key not in held_out][:most]
        examples = (bench.reader.encode(like, own) for own in texts)
        readings = zip(texts, bench.read("Predicting the training texts", len(texts), examples), strict=True)
        known = [(own, reading.served[0]) for own, reading in readings if reading]
        return Corpus(name, [own for own, _ in known], [label for _, label in known])


def open_training(train: Data, settings: Settings) -> Table:
    """Before the model is loaded, so that a wrong path costs nothing."""
    return table_in(train, Fields(), _named(settings))


def read_training(table: Table, settings: Settings, data: Dataset) -> Others:
    """Its columns are the data's, where it has those."""
    named = _named(settings)
    is_alike = all(name is None or name.isdecimal() or name in table.columns for name in vars(named).values())
    dataset = dataset_in(table, named if is_alike else Fields(), (), data.fields)
    if dataset.kind != data.kind or (dataset.fields.pair is None) != (data.fields.pair is None):
        needed = "one text" if data.fields.pair is None else "a pair of texts"
        raise AuditError(
            f"The data has {needed} in each record, and --train {dataset.name} does not. Give both the same columns."
        )
    if not (training := Others.of(dataset, settings.seed)).records:
        raise AuditError(f"--train {dataset.name} has no text. Check that it is the right file.")
    return training


def _named(settings: Settings) -> Fields:
    return Fields(settings.text_field, settings.pair_field, settings.label_field)
