"""Predicts and explains records a window at a time. Each gets an outcome, whatever becomes of the others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.probe import Probe
from auditor._core.target import Target
from auditor._data import Record
from auditor._engine.explaining.ready import Ready
from auditor._util.causes import Cause
from auditor._util.failures import ModelFailed, isolating
from auditor._util.progress import Progress

# Enough that rows of equal length fill the model's passes. Attention, and the rows that hide each unit in turn,
# grow with the square of the length, so a window of long inputs ends early.
WINDOW_RECORDS = 1024
_WINDOW_SQUARES = 2**23
_WINDOW_CHARACTERS = 2**22

EMPTY_CELL = Cause("empty-cell", "a cell that the model reads is empty", "user")
NO_WORDS = Cause("no-words", "the model's tokenizer finds no word in it, or in one of its two texts", "user")
NONE_EXPLAINED = Cause("none-explained", "the model reads no word of the text that is to be explained", "user")
_NOT_FINITE = Cause("scores-not-finite", "its scores are not finite")


@dataclass
class Outcome:
    record: Record
    problem: Cause | ModelFailed | None = None  # why no method has a heatmap
    example: Example | None = None  # its target is what was explained
    predicted: Target | None = None
    probability: float | None = None  # of the prediction
    output: float | None = None  # of a model that gives a score, in its own units
    heatmaps: dict[str, np.ndarray | Cause | ModelFailed] = field(default_factory=dict)  # by method
    later: list["Outcome"] = field(default_factory=list)  # it is of an answer's first statement, and these of the rest

    @property
    def each_target(self) -> list["Outcome"]:
        return [self, *self.later]

    @property
    def truncated(self) -> bool:
        return self.example is not None and self.example.truncated

    def scores(self, method: str) -> np.ndarray | Cause:
        found = self.problem or self.heatmaps[method]
        return found.cause if isinstance(found, ModelFailed) else found


def outcomes(
    ready: Ready, methods: Sequence[Method], records: Iterable[Record | Outcome], progress: Progress
) -> Iterator[list[Outcome]]:
    """In the order given. An `Outcome` stands for a record that could not be read. The bar moves by one for each."""
    for window in _windows(encoded(ready, each) if isinstance(each, Record) else each for each in records):
        with ready.model.in_use():
            _explain_window(ready, methods, window, progress)
        yield window


def encoded(ready: Ready, record: Record) -> Outcome:
    if record.is_blank:
        return Outcome(record, ready.kind.blank)
    try:
        example = ready.kind.read(record, ready.limit)
    except ModelFailed as failure:
        return Outcome(record, failure.with_traceback(None))
    return Outcome(record, example=example) if example.is_readable else Outcome(record, NO_WORDS)


def predict(ready: Ready, probe: Probe, group: Sequence[Outcome]) -> None:
    """Fills in each prediction, and readies each example for the methods."""
    for outcome, found in zip(group, probe.predict([each.example for each in group if each.example]), strict=True):
        if isinstance(found, Example):
            outcome.predicted, outcome.probability = found.target, probe.probability(found)
            if outcome.probability is None:
                outcome.output = float(probe.reference(found)) * probe.score_spread
            (found,) = isolating([found], lambda own: [_as_explained(ready, probe, own[0])])
        if not isinstance(found, Example):
            outcome.problem = found
        elif found.units:
            outcome.example = found
            outcome.later = [
                Outcome(outcome.record, None, each, each.target, probe.probability(each))
                for each in found.each_target[1:]
            ]
        else:
            outcome.problem = NONE_EXPLAINED


def attribute(probe: Probe, method: Method, group: Sequence[Outcome]) -> None:
    group = [each for outcome in group if not outcome.problem for each in outcome.each_target]
    if not (examples := [each.example for each in group if each.example]):
        return

    def run(part: Sequence[Example]) -> list[np.ndarray]:
        # A backward pass runs outside the probe's own batches, and can run out of memory too.
        return probe.batcher.shrinking(min(each.length for each in part), lambda _: method.attribute(probe, part))

    for outcome, scores in zip(group, isolating(examples, run), strict=True):
        is_usable = isinstance(scores, ModelFailed) or np.isfinite(scores).all()
        outcome.heatmaps[method.name] = scores if is_usable else _NOT_FINITE


def _as_explained(ready: Ready, probe: Probe, example: Example) -> Example:
    task = probe.traits.task
    if ready.target is not None and not (task.labels and ready.target == example.target.prediction):
        (example,) = probe.adopt([replace(example, target=task.named(example, ready.target))])
    example = ready.model.located(example)
    return example if ready.segment is None else example.only(ready.segment)


def _windows(read: Iterable[Outcome]) -> Iterator[list[Outcome]]:
    window: list[Outcome] = []
    squares = characters = 0
    for outcome in read:
        window.append(outcome)
        squares += outcome.example.length**2 if outcome.example else 0
        characters += outcome.record.size
        if len(window) == WINDOW_RECORDS or squares >= _WINDOW_SQUARES or characters >= _WINDOW_CHARACTERS:
            yield window
            window, squares, characters = [], 0, 0
    if window:
        yield window


def _explain_window(ready: Ready, methods: Sequence[Method], window: Sequence[Outcome], progress: Progress) -> None:
    # A probe knows a record by its key, which leaves spacing out. A model may read it, so each spelling goes apart.
    by_key: dict[str, dict[tuple[str, str], list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for outcome in window:
        if not outcome.problem:
            by_key[outcome.record.key][outcome.record.texts].append(outcome)
    turns: dict[int, list[list[Outcome]]] = defaultdict(list)
    for spellings in by_key.values():
        for turn, copies in enumerate(spellings.values()):
            turns[turn].append(copies)

    end = progress.done + len(window)
    for distinct in turns.values():
        probe, group = ready.probe(), [copies[0] for copies in distinct]
        if progress.total:
            _show_work(probe, methods, [each.example for each in group if each.example], progress, end)
        probe.reader = next((method.reader for method in methods if method.reader), None)
        predict(ready, probe, group)
        for method in methods:
            attribute(probe, method, group)
        for first, *others in distinct:
            for other in others:
                vars(other).update(vars(first), record=other.record)
                other.later = [replace(each, record=other.record) for each in first.later]
    progress.advance(end - progress.done)


def _show_work(
    probe: Probe, methods: Sequence[Method], examples: Sequence[Example], progress: Progress, end: float
) -> None:
    tokens = sum(each.length + sum(method.cost(probe.traits, each) for method in methods) for each in examples)
    per_token = (end - progress.done) / tokens
    probe.on_work = lambda done: progress.advance(min(done * per_token, end - progress.done))
