"""Runs methods and checks on examples, a group at a time, and accounts for the work."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from time import perf_counter

import numpy as np

from auditor._checks import CHECKS
from auditor._config.definitions import measures_of
from auditor._core.check import Check, Explained, Findings
from auditor._core.method import Method
from auditor._core.model import Example
from auditor._core.probe import Probe
from auditor._core.resampler import Resampler
from auditor._engine.plan import Work
from auditor._results.judge import SCORES_NOT_FINITE
from auditor._util.failures import ModelFailed, isolating
from auditor._util.progress import Progress

# Enough to fill batches of every length; few enough that what is remembered about them stays small.
GROUP_EXAMPLES = 64
GROUP_TOKENS = 8192


class OutOfTime(Exception):
    pass


class Runner:
    def __init__(self, probe: Probe, progress: Progress) -> None:
        self.probe, self.progress = probe, progress
        self.findings = Findings()
        self.stages: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(int))
        self.not_finite: Counter[str] = Counter()
        self._measured = 0
        self.deadline = math.inf  # on the clock of `perf_counter`
        self.resampler: Resampler | None = None  # if the model has noise

    def forget(self) -> None:
        self.probe.forget()
        if self.resampler:
            self.resampler.forget()

    def measure(self, examples: Sequence[Example], work: Work) -> list[tuple[Example, ModelFailed]]:
        """Returns the examples on which the model failed. They leave no findings."""
        first = self._measured
        title = f"Auditing examples {first + 1} to {first + len(examples)}"
        self.progress.begin(title, self.cost(examples, work))
        failed = []
        for group in self._groups(examples):
            outcomes = zip(group, isolating(group, lambda part: self._all_or_none(part, work)), strict=True)
            failed += [(example, outcome) for example, outcome in outcomes if isinstance(outcome, ModelFailed)]
            self.forget()
        return failed

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        sizes, not_finite = [len(rows) for rows in vars(self.findings).values()], self.not_finite.copy()
        try:
            yield
        except Exception:
            for rows, size in zip(vars(self.findings).values(), sizes, strict=True):
                del rows[size:]
            self.not_finite = not_finite
            raise

    def _all_or_none(self, examples: Sequence[Example], work: Work) -> Sequence[Example]:
        def attempt(_: int) -> None:
            with self.undone_on_error():
                self._measure_group(examples, work)

        # A backward pass runs outside the probe's own batches, and can run out of memory too.
        self.probe.shrinking(min(example.length for example in examples), attempt)
        self._measured += len(examples)
        return examples

    def cost(self, examples: Sequence[Example], work: Work) -> float:
        methods = sum(self._method_cost(method, examples) for method in work.methods)
        return methods + sum(self._check_cost(check, self._share_of(check, examples), work) for check in CHECKS)

    @contextmanager
    def stage(self, name: str, cost: float = 0) -> Iterator[None]:
        """The bar moves by `cost` over the stage, in step with the model's work."""
        left = cost

        def advance(tokens: float) -> None:
            nonlocal left
            if perf_counter() > self.deadline:
                raise OutOfTime
            self.progress.advance(min(tokens, left))
            left -= min(tokens, left)

        before, began = asdict(self.probe.usage), perf_counter()
        self.probe.on_work = advance if cost else lambda tokens: None
        yield
        self.progress.advance(left)
        self.stages[name]["seconds"] += perf_counter() - began
        for key, value in asdict(self.probe.usage).items():
            self.stages[name][key] += value - before[key]

    def _measure_group(self, examples: Sequence[Example], work: Work) -> None:
        scores: list[dict[str, np.ndarray]] = [{} for _ in examples]
        signed = {method.name for method in work.methods if method.signed}
        for method in work.methods:
            name = method.name
            with self.stage(name, self._method_cost(method, examples)):
                results = method.attribute(self.probe, examples)
                spreads = self.resampler.spreads(method, examples) if self.resampler else None
                for place, (example, found, result) in enumerate(zip(examples, scores, results, strict=True)):
                    self.findings.heatmap(example, name, result, spreads[place] if spreads else None)
                    if np.isfinite(result).all():
                        found[name] = result
                    else:
                        self.not_finite[name] += 1
        for check in CHECKS:
            if chosen := self._share_of(check, examples) if check.name in work.checks else ():
                with self.stage(check.name, self._check_cost(check, chosen, work)):
                    group = [Explained(*pair, signed) for pair in zip(chosen, scores, strict=False)]
                    self._check(check, group, work.checks[check.name])

    def _check(self, check: Check, group: list[Explained], methods: Sequence[str]) -> None:
        by_methods: dict[tuple[str, ...], list[Explained]] = defaultdict(list)
        for item in group:
            by_methods[tuple(method for method in methods if method in item.scores)].append(item)
            for method in methods:
                if method not in item.scores:
                    nulls = dict.fromkeys(measure.name for measure in measures_of(check.name))
                    self.findings.measure(item.example, check.name, method, nulls, SCORES_NOT_FINITE)
        for scored, items in by_methods.items():
            if scored:
                check.measure(self.probe, items, scored, self.findings)

    def _share_of(self, check: Check, examples: Sequence[Example]) -> Sequence[Example]:
        most = check.most_examples(self.probe.traits)
        return examples if most is None else examples[: max(0, most - self._measured)]

    def _method_cost(self, method: Method, examples: Sequence[Example]) -> float:
        return sum(method.cost(self.probe.traits, example) for example in examples)

    def _check_cost(self, check: Check, examples: Sequence[Example], work: Work) -> float:
        methods = work.checks.get(check.name)
        return sum(check.cost(self.probe.traits, example, methods) for example in examples) if methods else 0

    def _groups(self, examples: Sequence[Example]) -> Iterator[list[Example]]:
        most_tokens = GROUP_TOKENS // 2 if self.probe.traits.layers else GROUP_TOKENS
        group: list[Example] = []
        for example in examples:
            if group and (len(group) == GROUP_EXAMPLES or sum(e.length for e in (*group, example)) > most_tokens):
                yield group
                group = []
            group.append(example)
        if group:
            yield group
