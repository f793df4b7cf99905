"""Runs the checks that compare the model's own predictions with the labels."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from auditor._checks import ranking
from auditor._checks.estimates import Estimates, Predictions
from auditor._checks.predicting import Predictor
from auditor._data import Record
from auditor._data.labels import label_text, match_labels
from auditor._data.questions import NO_RIGHT, NO_WRONG, STRAY_LABEL, group_of, question_segment, questions_in
from auditor._data.sampling import pages
from auditor._engine.sources import Inputs
from auditor._util.seeds import digest
from auditor._util.wording import counted

MOST_INPUTS = 10_000
MOST_CANDIDATES = 50_000
NO_LABELS = "the data has no labels"
_NO_CLASS = "its label is none of the model's classes, or its copies are evenly split"
_OFTEN = 0.1
_MOST_STRAYS = 0.1
_EACH_COPY = "Copies of one input often have different labels, so calibration and abstention count every copy."


@dataclass
class Account:
    """Of the records that were used."""

    table: list[dict[str, Any]] = field(default_factory=list)  # rows of predictions.parquet
    notes: list[str] = field(default_factory=list)


def class_predictions(inputs: Inputs, predictor: Predictor, account: Account) -> Predictions | str:
    """Or the reason that there are none."""
    records, is_all = _labelled_inputs(inputs)
    labels = predictor.probe.traits.labels
    match = match_labels([label for record in records for label, _ in _votes(record)], labels)
    if not match.classes:
        return "the data's labels are not the model's classes" if records else NO_LABELS
    each_copy = _copies_are_observations(records)
    account.notes += [_EACH_COPY] if each_copy else []

    def classes_of(record: Record) -> list[tuple[int, int]]:
        votes = _votes(record) if each_copy else [(record.label, 1)]
        return [(truth, count) for label, count in votes if (truth := match.class_of(label)) is not None]

    usable = [record for record in records if classes_of(record)]
    if unusable := len(records) - len(usable):
        predictor.left_out[_NO_CLASS] += unusable
    logs, truths, spreads = [], [], []
    for record, (found,) in predictor.over("calibration", usable, lambda record: [record]):
        if found is None:
            continue
        whole, each = (part.log_softmax(-1).numpy() for part in found)
        best = int(whole.argmax())
        spread = float(np.exp(each[:, best]).std(ddof=1)) if len(each) > 1 else None
        votes = classes_of(record)
        own = [truth for truth, count in votes for _ in range(count)]
        # Shuffled, so that abstaining on some of an input's copies favours neither label.
        truths += np.random.default_rng(int(record.key, 16)).permutation(own).tolist()
        logs += [whole] * len(own)
        spreads += [spread] * len(own)
        said = {"row": record.row, "prediction": labels[best], "probability": float(np.exp(whole[best]))}
        account.table += [said | {"label": labels[truth], "spread": spread, "n": count} for truth, count in votes]
    if not truths:
        return _why_none(predictor)
    cap = predictor.stopped_by or (None if is_all else f"a cap of {MOST_INPUTS:,} inputs, or fewer long ones")
    account.notes += _limits("Calibration and abstention", counted(len(truths), "labelled record"), cap, predictor)
    sampled = None if spreads[0] is None else np.array(spreads)
    return Predictions(np.array(logs), np.array(truths), sampled, labels)


def _copies_are_observations(records: Sequence[Record]) -> bool:
    """Copies that agree may be one record repeated, and count once. Where they often differ, each is an outcome."""
    differing = [len(record.votes) > 1 for record in records if record.votes]
    return any(differing) and sum(differing) >= _OFTEN * len(differing)


def _labelled_inputs(inputs: Inputs) -> tuple[list[Record], bool]:
    """Distinct, in drawing order; and whether that is all of them."""
    dataset, page = inputs.dataset, inputs.first_page
    if dataset.fields.label is None:
        return [], True
    if inputs.heatmaps or not page.last:
        labelled = replace(dataset, records=lambda: (each for each in dataset.records() if label_text(each.label)))
        page = next(pages(labelled, inputs.settings.seed, MOST_INPUTS))
    return [record for record in page.records if _votes(record)], page.last


def _votes(record: Record) -> Sequence[tuple[Any, int]]:
    return record.votes or ([(record.label, 1)] if label_text(record.label) else [])


def _is_answer_selection(inputs: Inputs) -> bool:
    """Whether the records are pairs, labelled right or wrong rather than on some scale."""
    if inputs.dataset.fields.pair is None:
        return False
    questions, left_out = questions_in(inputs.first_page.records, 0)
    return len(left_out.get(STRAY_LABEL, ())) < _MOST_STRAYS * sum(len(question.right) for question in questions)


def measure_ranking(inputs: Inputs, predictor: Predictor, estimates: Estimates, account: Account) -> str | None:
    """Returns the reason if it cannot."""
    if not _is_answer_selection(inputs):
        return "it needs questions with answers that are labelled right (1) or wrong (0)"
    segment = question_segment(inputs.dataset.fields)
    sizes = Counter(group_of(record, segment) for record in inputs.dataset.records())
    chosen = set(_groups_that_fit(sizes, inputs.settings.seed))
    records = (record for record in inputs.dataset.records() if group_of(record, segment) in chosen)
    questions, unusable = questions_in(records, segment)
    lacking = Counter(question.lacks for question in questions)
    if not lacking[None]:
        return f"none of the {counted(len(questions), 'question')} has both a right and a wrong answer"
    predictor.left_out.update({f"it has {reason}": len(records) for reason, records in unusable.items()})
    scored = []
    answerable = [question for question in questions if question.lacks != NO_RIGHT]
    for question, found in predictor.over("ranking", answerable, lambda question: question.candidates):
        places = [place for place, each in enumerate(found) if each is not None]
        scores, right = np.array([float(each[0]) for each in found if each is not None]), question.right[places]
        if right.any():
            scored.append((scores, right))
            account.table += [
                {"row": question.candidates[place].row, "label": str(int(is_right)), "score": score}
                | {"question": len(scored), "n": 1}
                for place, score, is_right in zip(places, scores.tolist(), right, strict=True)
            ]
    if not scored:
        return _why_none(predictor)
    left_out = f"{lacking[NO_RIGHT]:,} left out: the question has {NO_RIGHT}" if lacking[NO_RIGHT] else None
    ranking.measure(scored, left_out, estimates)
    estimates.facts["questions"] = {"all": len(questions), "no_right": lacking[NO_RIGHT], "no_wrong": lacking[NO_WRONG]}
    cap = predictor.stopped_by or (None if len(chosen) == len(sizes) else f"a cap of {MOST_CANDIDATES:,} candidates")
    account.notes += _limits("MAP and MRR", counted(len(scored), "question"), cap, predictor)
    return None


def _groups_that_fit(sizes: Counter[str], seed: int) -> Iterator[str]:
    room = MOST_CANDIDATES
    for group in sorted(sizes, key=lambda group: digest(seed, group)):
        if room > 0:
            yield group
        room -= sizes[group]


def _why_none(predictor: Predictor) -> str:
    return "the time limit came first" if predictor.stopped_by else "the model could not read any labelled record"


def _limits(checks: str, used: str, cap: str | None, predictor: Predictor) -> Iterable[str]:
    if cap:
        lift = " Name them in --checks to lift it." if "tokens" in cap else ""
        yield f"{checks} used {used}, drawn at random up to {cap}.{lift}"
    for reason, count in predictor.left_out.items():
        yield f"{checks} leave out {counted(count, 'record')}: {reason}."
