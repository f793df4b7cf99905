"""Runs methods and checks on examples, a group at a time."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from auditor._core.audit import Audit
from auditor._core.billing import Bill, BillingProbe
from auditor._core.check import Check, Explained
from auditor._core.example import Example
from auditor._core.findings import Findings
from auditor._core.method import Method
from auditor._engine.plan import Work
from auditor._methods import custom
from auditor._util.causes import Cause
from auditor._util.failures import ModelFailed, isolating

# Enough to fill batches of every length; few enough that what is remembered about them stays small.
GROUP_EXAMPLES = 64
GROUP_TOKENS = 8192
BILLED = 32  # examples
_NOT_FINITE = Cause("scores-not-finite", "the method's scores are not finite")
Scores = dict[Hashable, dict[str, np.ndarray]]


class Runner:
    def __init__(self, audit: Audit, of_the_sample: bool = False) -> None:
        """On the sample's own examples, methods are billed, and rows are kept for the methods that come later."""
        self._audit, self._traits, self._of_the_sample = audit, audit.traits, of_the_sample
        self._scores: Scores = defaultdict(dict)  # by target and method
        self._place = 0  # in the sample, of the next example

    def measure(
        self, examples: Sequence[Example], work: Work, title: str, first: int = 0
    ) -> list[tuple[Example, ModelFailed]]:
        """`first` examples came before these. Returns those on which the model failed, which leave no findings."""
        self._place, failed = first, []
        self._audit.meter.progress.begin(title, self.cost(examples, work))
        for group in self._groups(examples):
            outcomes = zip(group, isolating(group, lambda part: self._all_or_none(part, work)), strict=True)
            failed += [(example, outcome) for example, outcome in outcomes if isinstance(outcome, ModelFailed)]
            self._audit.forget(keep_rows=self._of_the_sample)
        return failed

    def cost(self, examples: Sequence[Example], work: Work) -> float:
        examples = [each for example in examples for each in example.each_target]
        of_methods = sum(self._method_cost(method, examples) for method in work.methods)
        return of_methods + sum(self._check_cost(check, examples, methods) for check, methods in work.checks.items())

    def as_explained(self, method: Method, examples: Sequence[Example]) -> Sequence[Example]:
        """A supplied heatmap may explain another class than the predicted. The other methods keep their target."""
        heatmaps = self._audit.sources.heatmaps.get(method.name)
        return custom.as_explained(heatmaps, examples, self._audit.probe) if heatmaps else examples

    def _all_or_none(self, examples: Sequence[Example], work: Work) -> Sequence[Example]:
        def attempt(_: int) -> tuple[Scores, dict[str, list[Bill]]]:
            bills: dict[str, list[Bill]] = defaultdict(list)
            with self._audit.findings.undone_on_error():
                if not self._traits.task.generates:
                    return self._explain_and_check(self._audit, examples, work, bills), bills
                return self._target_by_target(examples, work, bills), bills

        # A backward pass runs outside the probe's own batches, and can run out of memory too.
        meter, probe = self._audit.meter, self._audit.probe
        scores, bills = probe.batcher.shrinking(min(example.length for example in examples), attempt)
        if bills and meter.plain is None:
            with meter.stage("predict"):
                meter.plain = BillingProbe.plain_prediction(probe, examples[:BILLED])
        for name, own in bills.items():
            meter.bills.setdefault(name, []).extend(own)
        self._scores.update(scores)
        self._place += len(examples)
        return examples

    def _target_by_target(self, examples: Sequence[Example], work: Work, bills: dict[str, list[Bill]]) -> Scores:
        """Every record's first target, then every second, and so on. The first are the ones that are billed."""
        scores: Scores = {}
        parts: list[Findings] = []
        for turn in zip_longest(*(example.each_target for example in examples)):
            audit = replace(self._audit, findings=Findings())
            scores |= self._explain_and_check(audit, list(filter(None, turn)), work, None if parts else bills)
            parts.append(audit.findings)
        self._audit.findings.add_mean_of(parts)
        return scores

    def _explain_and_check(
        self, audit: Audit, examples: Sequence[Example], work: Work, bills: dict[str, list[Bill]] | None
    ) -> Scores:
        scores = self._explain(audit, examples, work.methods, bills)
        for check, methods in work.checks.items():
            if check.on_examples and (chosen := self._share_of(check, examples)):
                with audit.meter.stage(check.name, self._check_cost(check, examples, methods)):
                    self._check(audit, check, chosen, scores, methods)
        return dict(zip(map(_target_of, examples), scores, strict=True))

    def _explain(
        self, audit: Audit, examples: Sequence[Example], methods: Sequence[Method], bills: dict[str, list[Bill]] | None
    ) -> list[dict[str, np.ndarray]]:
        """Each example's scores, those of earlier work included."""
        scores = [dict(self._scores[_target_of(example)]) for example in examples]
        for method in methods:
            if not (places := [place for place, own in enumerate(scores) if method.name not in own]):
                continue
            new = [examples[place] for place in places]
            with audit.meter.stage(method.name, self._method_cost(method, new)):
                results = method.attribute(audit.probe, new) if bills is None else self._attribute(method, new, bills)
                spreads = audit.resampler.spreads(method, new) if audit.resampler else None
                for number, (place, result) in enumerate(zip(places, results, strict=True)):
                    audit.findings.heatmap(examples[place], method.name, result, spreads[number] if spreads else None)
                    audit.findings.scored.append((method.name, bool(np.isfinite(result).all())))
                    scores[place][method.name] = result
        return scores

    def _attribute(self, method: Method, examples: Sequence[Example], bills: dict[str, list[Bill]]) -> list[np.ndarray]:
        if not (method.uses_model and self._of_the_sample and self._place < BILLED):
            return method.attribute(self._audit.probe, examples)
        results = []
        # The very first example is billed apart, since its time includes what the method imports.
        for part in filter(None, [examples] if self._place else [examples[:1], examples[1:]]):
            results += method.attribute(probe := BillingProbe(self._audit.probe, part), part)
            bills[method.name].append(probe.bill)
        return results

    def _check(
        self,
        audit: Audit,
        check: Check,
        examples: Sequence[Example],
        scores: Sequence[dict[str, np.ndarray]],
        of: Sequence[Method],
    ) -> None:
        """A method is checked on the examples that it has explained."""
        assert check.on_examples is not None
        by_methods: dict[tuple[Method, ...], list[Explained]] = defaultdict(list)
        judged_for = {method: self.as_explained(method, examples) for method in of}
        for place, (example, own) in enumerate(zip(examples, scores, strict=False)):
            usable = {name: each for name, each in own.items() if np.isfinite(each).all()}
            scored = [method for method in of if method.name in usable]
            apart = [method for method in scored if judged_for[method][place] is not example]
            by_methods[tuple(method for method in scored if method not in apart)].append(Explained(example, usable))
            for method in apart:
                by_methods[method,].append(Explained(judged_for[method][place], usable))
            for method in (method for method in of if method.name in own.keys() - usable.keys()):
                leave_undefined(audit, example, check, method, _NOT_FINITE)
        for methods, items in by_methods.items():
            if methods or not of:
                check.on_examples(audit, items, methods)

    def _share_of(self, check: Check, examples: Sequence[Example]) -> Sequence[Example]:
        most = check.most_examples(self._traits)
        return examples if most is None else examples[: max(0, most - self._place)]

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


def leave_undefined(audit: Audit, example: Example, check: Check, method: Method, cause: Cause) -> None:
    nulls = dict.fromkeys(measure.name for measure in check.info.measures)
    audit.findings.measure(example, check.info, method.name, nulls, cause)


def _target_of(example: Example) -> Hashable:
    return example.record.row, example.target.index
