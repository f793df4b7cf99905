"""Runs methods and checks on examples, a group at a time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from auditor._core.audit import Audit
from auditor._core.billing import Bill, BillingProbe
from auditor._core.check import Check, Explained
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._engine.plan import Work
from auditor._methods import custom
from auditor._util.causes import Cause
from auditor._util.failures import ModelFailed, isolating

# Enough to fill batches of every length; few enough that what is remembered about them stays small.
GROUP_EXAMPLES = 64
GROUP_TOKENS = 8192
_NOT_FINITE = Cause("scores-not-finite", "the method's scores are not finite")


class Runner:
    def __init__(self, audit: Audit, billed: int = 0) -> None:
        """The methods are billed for the groups that hold the first `billed` examples."""
        self._audit, self._traits, self._measured, self._billed = audit, audit.traits, 0, billed

    def measure(self, examples: Sequence[Example], work: Work, title: str = "") -> list[tuple[Example, ModelFailed]]:
        """Returns the examples on which the model failed. They leave no findings."""
        title = title or f"Auditing examples {self._measured + 1} to {self._measured + len(examples)}"
        self._audit.meter.progress.begin(title, self.cost(examples, work))
        failed = []
        for group in self._groups(examples):
            outcomes = zip(group, isolating(group, lambda part: self._all_or_none(part, work)), strict=True)
            failed += [(example, outcome) for example, outcome in outcomes if isinstance(outcome, ModelFailed)]
            self._audit.forget()
        return failed

    def cost(self, examples: Sequence[Example], work: Work) -> float:
        of_methods = sum(self._method_cost(method, examples) for method in work.methods)
        return of_methods + sum(self._check_cost(check, examples, methods) for check, methods in work.checks.items())

    def as_explained(self, method: Method, examples: Sequence[Example]) -> Sequence[Example]:
        """A supplied heatmap may explain another class than the predicted. The other methods keep their target."""
        heatmaps = self._audit.sources.heatmaps.get(method.name)
        return custom.as_explained(heatmaps, examples, self._audit.probe) if heatmaps else examples

    def _all_or_none(self, examples: Sequence[Example], work: Work) -> Sequence[Example]:
        def attempt(_: int) -> dict[str, list[Bill]]:
            bills: dict[str, list[Bill]] = defaultdict(list)
            with self._audit.findings.undone_on_error():
                explained = self._explain(examples, work.methods, bills)
                for check, methods in work.checks.items():
                    if check.on_examples and (chosen := explained[: len(self._share_of(check, examples))]):
                        with self._audit.meter.stage(check.name, self._check_cost(check, examples, methods)):
                            self._check(check, chosen, methods)
            return bills

        # A backward pass runs outside the probe's own batches, and can run out of memory too.
        meter, probe = self._audit.meter, self._audit.probe
        bills = probe.batcher.shrinking(min(example.length for example in examples), attempt)
        if bills and meter.plain is None:
            with meter.stage("predict"):
                meter.plain = BillingProbe.plain_prediction(probe, examples)
        for name, own in bills.items():
            meter.bills.setdefault(name, []).extend(own)
        self._measured += len(examples)
        return examples

    def _explain(
        self, examples: Sequence[Example], methods: Sequence[Method], bills: dict[str, list[Bill]]
    ) -> list[Explained]:
        audit = self._audit
        scores: list[dict[str, np.ndarray]] = [{} for _ in examples]
        for method in methods:
            with audit.meter.stage(method.name, self._method_cost(method, examples)):
                results = self._attribute(method, examples, bills)
                spreads = audit.resampler.spreads(method, examples) if audit.resampler else None
                for place, (example, found, result) in enumerate(zip(examples, scores, results, strict=True)):
                    audit.findings.heatmap(example, method.name, result, spreads[place] if spreads else None)
                    audit.findings.scored.append((method.name, is_finite := bool(np.isfinite(result).all())))
                    found |= {method.name: result} if is_finite else {}
        return list(map(Explained, examples, scores))

    def _attribute(self, method: Method, examples: Sequence[Example], bills: dict[str, list[Bill]]) -> list[np.ndarray]:
        if not method.uses_model or self._measured >= self._billed:
            return method.attribute(self._audit.probe, examples)
        results = []
        # The very first example is billed apart, since its time includes what the method imports.
        for part in filter(None, [examples] if self._measured else [examples[:1], examples[1:]]):
            results += method.attribute(probe := BillingProbe(self._audit.probe, part), part)
            bills[method.name].append(probe.bill)
        return results

    def _check(self, check: Check, group: Sequence[Explained], methods: Sequence[Method]) -> None:
        assert check.on_examples is not None
        by_methods: dict[tuple[Method, ...], list[Explained]] = defaultdict(list)
        nulls = dict.fromkeys(measure.name for measure in check.info.measures)
        examples = [item.example for item in group]
        judged_for = {method: self.as_explained(method, examples) for method in methods}
        for place, item in enumerate(group):
            scored = tuple(method for method in methods if method.name in item.scores)
            apart = [method for method in scored if judged_for[method][place] is not item.example]
            by_methods[tuple(method for method in scored if method not in apart)].append(item)
            for method in apart:
                by_methods[method,].append(Explained(judged_for[method][place], item.scores))
            for method in methods:
                if method.name not in item.scores:
                    self._audit.findings.measure(item.example, check.info, method.name, nulls, _NOT_FINITE)
        for scored, items in by_methods.items():
            if scored or not methods:
                check.on_examples(self._audit, items, scored)

    def _share_of(self, check: Check, examples: Sequence[Example]) -> Sequence[Example]:
        most = check.most_examples(self._traits)
        return examples if most is None else examples[: max(0, most - self._measured)]

    def _method_cost(self, method: Method, examples: Sequence[Example]) -> float:
        return sum(method.cost(self._traits, example) for example in examples)

    def _check_cost(self, check: Check, examples: Sequence[Example], methods: Sequence[Method]) -> float:
        return sum(check.cost(self._traits, example, methods) for example in self._share_of(check, examples))

    def _groups(self, examples: Sequence[Example]) -> Iterator[list[Example]]:
        most_tokens = GROUP_TOKENS // 2 if self._traits.layers else GROUP_TOKENS
        group: list[Example] = []
        for example in examples:
            if group and (len(group) == GROUP_EXAMPLES or sum(e.length for e in (*group, example)) > most_tokens):
                yield group
                group = []
            group.append(example)
        if group:
            yield group
