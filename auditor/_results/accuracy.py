"""How good a model's predictions are, in one figure that a batch can compare."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from auditor._config.definitions import MODEL
from auditor._results.results import Results
from auditor._stats import intervals

WHOLE_DATA = "accuracy"  # the name of a batch's table of right and wrong predictions, and of its facts in run.json
SCHEMA = pa.schema({"row": pa.int64(), "right": pa.bool_()})
# For a task without classes: the measure that stands in, its name, and what it is a mean over.
_IN_ITS_PLACE = {"ranking.map": ("MAP", "question"), "answers.f1": ("F1", "question")}


@dataclass(frozen=True)
class Accuracy:
    name: str
    meaning: str
    value: float
    low: float
    high: float
    n: int
    counts: str = "labelled record"
    total: int | None = None  # that the data has, if known
    of_sample: bool = False  # only the audited examples were predicted, as by an earlier release's batch
    rows: np.ndarray | None = None
    right: np.ndarray | None = None  # for each of the rows


def accuracy_of(results: Results) -> Accuracy | None:
    if (table := results.further_tables.get(WHOLE_DATA)) is not None:
        return _share(table["row"], table["right"], total=results.run[WHOLE_DATA]["labelled"])
    for path, (name, counts) in _IN_ITS_PLACE.items():
        found = results.judged.get(path, MODEL)
        if found and found.value is not None and found.low is not None and found.high is not None:
            meaning = results.info.terms.nouns.fill(found.definition.title)
            return Accuracy(name, meaning, found.value, found.low, found.high, found.n, counts)
    if results.info.sample.accuracy is None:
        return None
    is_class = pc.field("label").isin(list(results.info.model.labels))
    audited = results.examples.filter(pc.field("skipped").is_null() & is_class)
    if not audited:
        return None
    return _share(audited["row"], pc.equal(audited["label"], audited["prediction"]), of_sample=True)


def _share(rows: pa.Array, right: pa.Array, total: int | None = None, of_sample: bool = False) -> Accuracy:
    hits = np.array(right, dtype=bool)
    return Accuracy(
        "Accuracy",
        "The share of right predictions",
        float(hits.mean()),
        *intervals.share_interval(int(hits.sum()), len(hits)),
        len(hits),
        total=total,
        of_sample=of_sample,
        rows=np.array(rows),
        right=hits,
    )
