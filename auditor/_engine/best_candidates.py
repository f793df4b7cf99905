"""`--top N`: only the candidates that a ranker would show for each question."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import inf

from auditor._core.example import Example
from auditor._core.outputs import log_odds
from auditor._core.probe import Probe
from auditor._data import Dataset, Record
from auditor._data.heatmaps import Supplied
from auditor._data.questions import group_of, question_segment
from auditor._data.sampling import Page
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed
from auditor._util.seeds import digest

_FIRST_QUESTIONS = 32


def best_candidates(dataset: Dataset, heatmaps: Supplied, probe: Probe, top: int) -> Iterator[Page]:
    """Questions are drawn by the seed, and scored only when their page is needed."""
    task = probe.traits.task
    if dataset.fields.pair is None or not (task.is_score or (task.exclusive and len(task.labels) == 2)):
        raise AuditError("--top is for a model that scores pairs of a question and a candidate. Leave it out.")
    segment = question_segment(dataset.fields)
    sizes: Counter[str] = Counter()
    places: dict[str, bytes] = {}  # by the question's text, whatever the file calls its group
    for record in dataset.records():
        sizes[group := group_of(record, segment)] += 1
        place = digest(probe.seed, " ".join(record.texts[segment].split()))
        places[group] = min(place, places.get(group, place))
    order, total = sorted(sizes, key=lambda group: (places[group], group)), sum(min(top, n) for n in sizes.values())
    done, size = 0, _FIRST_QUESTIONS
    while done < len(order):
        questions: dict[str, dict[str, Record]] = {group: {} for group in order[done : done + size]}
        for record in dataset.records():
            if (group := group_of(record, segment)) in questions and not record.is_blank:
                copies = record, questions[group].get(record.key, record)
                questions[group][record.key] = min(copies, key=lambda each: (not _has(heatmaps, each), each.precedence))
        done, size = done + size, 2 * size
        best = [record for own in questions.values() for record in _ranked(list(own.values()), probe)[:top]]
        shown = sorted((each for each in best if _has(heatmaps, each)), key=lambda each: digest(probe.seed, each.key))
        yield Page(shown, [], total, 0, last=done >= len(order))


def _has(heatmaps: Supplied, record: Record) -> bool:
    return all(record.row in each.by_row for each in heatmaps.values())


def _ranked(candidates: Sequence[Record], probe: Probe) -> list[Record]:
    """One that the model fails on comes first, so that the audit counts it among the records that it skips."""
    scores, examples = {record.key: inf for record in candidates}, []
    for record in candidates:
        with suppress(ModelFailed):
            if (example := probe.traits.kind.read(record, probe.limit)).is_readable:
                examples.append(example)
            else:
                scores[record.key] = -inf
    for found in probe.predict(examples):
        if isinstance(found, Example):
            scores[found.record.key] = float(log_odds(probe.reference(found), 1))
    probe.forget()
    return sorted(candidates, key=lambda record: (-scores[record.key], record.key))
