"""A classifier's predictions for the labelled records, which calibration and abstention share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from auditor._checks.predicting import Predictor
from auditor._config.definitions import MODEL, CheckInfo
from auditor._core.audit import Audit
from auditor._core.check import Check
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._data import Record
from auditor._data.labels import label_text, match_labels
from auditor._data.sampling import pages
from auditor._util.causes import Cause
from auditor._util.wording import counted

MOST_INPUTS = 10_000
NOT_CLASSES = Cause("not-classes", "it is for classifiers with one label a record")
_NO_LABELS = Cause("no-labels", "the data has no labels", "user")
_OTHER_LABELS = Cause("other-labels", "the data's labels are not the model's classes", "user")
_NO_CLASS = "its label is none of the model's classes, or its copies are evenly split"
_OFTEN = 0.1
_EACH_COPY = "Copies of one input often have different labels, so calibration and abstention count every copy."


@dataclass(frozen=True)
class Predictions:
    """One entry for each labelled record, ordered by its hash, so that ties break alike however it was drawn."""

    log_probabilities: np.ndarray  # [records, classes]
    truths: np.ndarray
    spreads: np.ndarray | None  # of the predicted class's probability, over the samples


def on_predictions(info: CheckInfo, measure: Callable[[Audit, Predictions], None]) -> Check:
    def before(audit: Audit, _: Sequence[Method]) -> None:
        if isinstance(predictions := audit.shared(_predictions), Cause):
            audit.findings.skipped[info.name][MODEL] = predictions
        else:
            measure(audit, predictions)

    return Check(info, before=before, can_wait=True, by_default=lambda audit: audit.traits.task.exclusive)


def _predictions(audit: Audit) -> Predictions | Cause:
    if not audit.traits.task.exclusive:
        return NOT_CLASSES
    probe = audit.resampler.probe() if audit.resampler else audit.probe
    predictor = Predictor(audit, probe, ["calibration", "abstention"])
    records, is_all = _labelled_inputs(audit)
    labels = audit.traits.task.labels
    match = match_labels([label for record in records for label, _ in _votes(record)], labels)
    if not match.classes:
        return _OTHER_LABELS if records else _NO_LABELS
    each_copy = _copies_are_observations(records)
    audit.findings.notes.extend([_EACH_COPY] * each_copy)

    def classes_of(record: Record) -> list[tuple[int, int]]:
        votes = _votes(record) if each_copy else [(record.label, 1)]
        return [(truth, count) for label, count in votes if (truth := match.class_of(label)) is not None]

    usable = [record for record in records if classes_of(record)]
    if unusable := len(records) - len(usable):
        predictor.left_out[_NO_CLASS] += unusable
    keys, logs, truths, spreads = [], [], [], []
    for record, (found,) in predictor.over(usable, lambda record: [record]):
        if not isinstance(found, Example):
            continue
        whole, each = (read(found).log_softmax(-1).numpy() for read in (probe.reference, probe.each_sample))
        best = found.target.index
        spread = float(np.exp(each[:, best]).std(ddof=1)) if len(each) > 1 else None
        votes = classes_of(record)
        own = [truth for truth, count in votes for _ in range(count)]
        # Shuffled, so that abstaining on some of an input's copies favours neither label.
        truths += np.random.default_rng(int(record.key, 16)).permutation(own).tolist()
        keys += [record.key] * len(own)
        logs += [whole] * len(own)
        spreads += [spread] * len(own)
        said = {"row": record.row, "prediction": labels[best], "probability": float(np.exp(whole[best]))}
        predictor.table += [said | {"label": labels[truth], "spread": spread, "n": count} for truth, count in votes]
    if not truths:
        return predictor.why_none
    cap = None if is_all else f"a cap of {MOST_INPUTS:,} inputs, or fewer long ones"
    predictor.give_account("Calibration and abstention", counted(len(truths), "labelled record"), cap)
    order = np.argsort(keys, kind="stable")
    sampled = None if spreads[0] is None else np.array(spreads)[order]
    return Predictions(np.array(logs)[order], np.array(truths)[order], sampled)


def _copies_are_observations(records: Sequence[Record]) -> bool:
    """Copies that agree may be one record repeated, and count once. Where they often differ, each is an outcome."""
    differing = [len(record.votes) > 1 for record in records if record.votes]
    return any(differing) and sum(differing) >= _OFTEN * len(differing)


def _labelled_inputs(audit: Audit) -> tuple[list[Record], bool]:
    """Distinct, in drawing order; and whether that is all of them."""
    dataset, page = audit.sources.dataset, audit.sources.first_page
    if dataset.fields.label is None:
        return [], True
    if audit.sources.heatmaps or not page.last:
        labelled = replace(dataset, records=lambda: (each for each in dataset.records() if label_text(each.label)))
        page = next(pages(labelled, audit.settings.seed, MOST_INPUTS))
    return [record for record in page.records if _votes(record)], page.last


def _votes(record: Record) -> Sequence[tuple[Any, int]]:
    return record.votes or ([(record.label, 1)] if label_text(record.label) else [])
