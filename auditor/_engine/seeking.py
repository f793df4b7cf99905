"""Keeps each slice's examples, and finds more for those that have too few or look bad."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from auditor._core.audit import Audit
from auditor._core.example import Example
from auditor._core.findings import Findings
from auditor._engine.plan import Work
from auditor._engine.runner import Runner
from auditor._engine.slicing import Dimension, dimensions
from auditor._results.design import Slice
from auditor._results.slices import FEWEST, LOOKS_BAD, TOO_FEW
from auditor._results.summary import Summary

MOST_SEARCHED = 20_000  # records
TRANSFORMER_TOKENS = 100_000  # for predictions that only look for a class
MOST_IDLE, MOST_EXAMPLES = 64, 512  # in a slice where too few react, and in one that looks bad
_CHUNK = 64


class Slices:
    """Extra examples are measured apart, so that the results for the whole data stay those of a random sample."""

    def __init__(self, audit: Audit, columns: Sequence[str]) -> None:
        self._audit, self._columns = audit, columns
        self.findings = Findings()
        self._dimensions: list[Dimension] = []
        self._extras: dict[str, list[Example]] = {}  # by slice: the next ones of its own in the drawing order
        self._predicted: dict[int, Example | None] = {}  # by row; None if it cannot be audited
        self._searched: dict[str, int] = {}  # how far into the waiting examples
        self._absent: set[str] = set()  # all the data was searched, and has no more of these
        self._tokens = 0

    @property
    def examples(self) -> dict[str, list[Example]]:
        if not self._audit.sample.drawn:
            return {}
        self._dimensions = self._dimensions or dimensions(self._audit, self._columns)
        found: dict[str, list[Example]] = {}
        for dimension in self._dimensions:
            found |= {f"{dimension.name}={value}": [] for value in dimension.values}
            for example in self._audit.sample.drawn:
                found.setdefault(dimension.slice_of(example), []).append(example)
        for name, extras in self._extras.items():
            found[name] += [each for each in extras if each.record.row in self.findings.by_row]
        is_census = len(self._audit.sample.drawn) == self._audit.sample.most
        return {name: own for name, own in found.items() if own or not (is_census or name in self._absent)}

    def described(self) -> tuple[Slice, ...]:
        def one(number: int, name: str, examples: Sequence[Example]) -> Slice:
            dimension = self._dimension_of(name)
            private = f"{dimension.name}=(group {number})" if dimension.is_private else None
            rows = tuple(example.record.row for example in examples)
            return Slice(name, rows, self._audit.sample.weights(examples), private)

        return tuple(one(number, *item) for number, item in enumerate(self.examples.items(), 1))

    def fill(self, summary: Summary, work: Work) -> bool:
        """One step of further sampling. False if no slice can gain from it."""
        examples = self.examples
        new: dict[int, Example] = {}
        for name, wanted in _wanted(summary, examples).items():
            found = list(islice(self._next_of(name), wanted))
            self._extras.setdefault(name, []).extend(found)
            new |= {each.record.row: each for each in found if each.record.row not in self.findings.by_row}
        if new:
            runner = Runner(replace(self._audit, findings=self.findings))
            with self.findings.undone_on_error():
                failed = runner.measure(list(new.values()), work, f"Auditing {len(new)} more examples, for the slices")
            self._audit.findings.notes += [f"The slices leave out row {e.record.row}: {f.cause}." for e, f in failed]
        return self.examples != examples

    def _dimension_of(self, name: str) -> Dimension:
        return max((each for each in self._dimensions if name.startswith(f"{each.name}=")), key=lambda e: len(e.name))

    def _next_of(self, name: str) -> Iterator[Example]:
        dimension, sample = self._dimension_of(name), self._audit.sample
        start = self._searched.get(name, 0)
        queue = enumerate(islice(sample.upcoming(MOST_SEARCHED), start, None), start + 1)
        likely = (item for item in queue if dimension.needs_prediction or dimension.slice_of(item[1]) == name)
        while chunk := list(islice(likely, _CHUNK if dimension.needs_prediction else FEWEST)):
            is_spent = dimension.needs_prediction and self._audit.traits.layers and self._tokens > TRANSFORMER_TOKENS
            if is_spent and any(example.record.row not in self._predicted for _, example in chunk):
                return
            self._predict([example for _, example in chunk])
            for place, example in chunk:
                self._searched[name] = place
                found = self._predicted[example.record.row]
                audited = found and dimension.slice_of(found) == name and sample.as_audited(found, self._audit.probe)
                if isinstance(audited, Example):
                    yield audited
        if len(sample.drawn) + MOST_SEARCHED >= sample.most:
            self._absent.add(name)

    def _predict(self, examples: Sequence[Example]) -> None:
        new = [example for example in examples if example.record.row not in self._predicted]
        self._tokens += sum(example.length for example in new)
        with self._audit.meter.stage("predict", 1):
            for example, found in zip(new, self._audit.probe.predict(new), strict=True):
                self._predicted[example.record.row] = found if isinstance(found, Example) else None
        self._audit.probe.forget()


def _wanted(summary: Summary, examples: dict[str, list[Example]]) -> dict[str, int]:
    wanted: dict[str, int] = {}
    for name, result in summary.slices:
        if result.required and name in examples:
            tried, more = len(examples[name]), 0
            if result.is_due_to(LOOKS_BAD):
                more = min(max(tried, FEWEST), MOST_EXAMPLES - tried)
            elif result.is_due_to(TOO_FEW):  # as many as would do, at the rate at which they have reacted
                more = min(-(-(FEWEST - result.n) * (tried + 1) // (result.n + 1)), MOST_IDLE - tried)
            wanted[name] = max(more, wanted.get(name, 0))
    return {name: more for name, more in wanted.items() if more > 0}
