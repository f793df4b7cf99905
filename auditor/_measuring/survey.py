"""The checks that take the data as a whole. They run first, on their own and larger sample."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from time import perf_counter

import numpy as np

from auditor._adapters.dropout import NO_DROPOUT, with_dropout
from auditor._catalog import MODEL, WHOLE_DATA_CHECKS, concerns
from auditor._checks import abstention, calibration, stability
from auditor._checks.estimates import Estimates
from auditor._measuring.inputs import Inputs
from auditor._measuring.labelled import Account, class_predictions, measure_ranking
from auditor._measuring.plan import Plan
from auditor._measuring.predicting import UNASKED_TOKENS, Predictor
from auditor._measuring.resampler import Resampler
from auditor._measuring.runner import OutOfTime, Runner
from auditor._measuring.sample import Sample
from auditor._methods.method import Method
from auditor._model import Example, Traits
from auditor._probe import Probe

STABILITY_EXAMPLES = 512
DEAR_STABILITY_EXAMPLES = 16
NO_SAMPLES = "the model has no noise; --samples N turns its dropout on"
_NOT_CLASSES = "it is for classifiers with one label a record"
_SHARE_OF_TIME = 0.25
_GROUP = 8
_CLASSIFIER_CHECKS = ("calibration", "abstention", "stability")


@dataclass
class Survey:
    estimates: Estimates = field(default_factory=Estimates)
    account: Account = field(default_factory=Account)
    checks: list[str] = field(default_factory=list)
    skipped: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    warnings: list[str] = field(default_factory=list)

    def added_to(self, plan: Plan) -> Plan:
        checks, skipped = [*plan.design.checks, *self.checks], {**plan.design.skipped, **self.skipped}
        design = replace(plan.design, checks=checks, skipped=skipped, estimates=self.estimates.rows)
        return replace(
            plan, design=design, ranks_well=self.lower_limit("map") > self.estimates.facts.get("chance_map", 1)
        )

    def lower_limit(self, measure: str) -> float:
        return next((row["low"] or 0.0 for row in self.estimates.rows if row["measure"] == measure), 0.0)


def take_survey(inputs: Inputs, plan: Plan, sample: Sample, runner: Runner) -> Survey:
    """Also gives the runner its resampler, if there is noise to draw."""
    settings, traits = inputs.settings, runner.probe.traits
    named = {*(settings.checks or ()), *inputs.policy.checks}
    survey = Survey(checks=_chosen(inputs, traits, named))
    resampler = runner.resampler = _resampler(inputs, plan, sample, runner.probe)
    no_samples = NO_DROPOUT if settings.samples else NO_SAMPLES
    if settings.samples and not resampler:
        survey.warnings.append(f"There are no samples: {NO_DROPOUT}.")
    now = perf_counter()
    deadline = now + (runner.deadline - now) * _SHARE_OF_TIME

    def predictor(checks: Collection[str], probe: Probe) -> Predictor:
        unasked = traits.layers and named.isdisjoint(checks)
        return Predictor(runner, probe, sample.encode, deadline, UNASKED_TOKENS if unasked else math.inf)

    if "ranking" in survey.checks:
        reason: str | None = "it is for models that give a score"
        if traits.task == "score":
            reason = measure_ranking(inputs, predictor(["ranking"], runner.probe), survey.estimates, survey.account)
        survey.skipped["ranking"] |= {MODEL: reason} if reason else {}
    if labelled := [check for check in ("calibration", "abstention") if check in survey.checks]:
        _against_labels(labelled, inputs, predictor(labelled, resampler.probe() if resampler else runner.probe), survey)
        if resampler is None or resampler.samples == 1:
            survey.skipped["abstention"].setdefault(MODEL, "one sample has no spread" if resampler else no_samples)
    if "stability" in survey.checks:
        _stability(plan, sample, runner, deadline, survey, no_samples if traits.task == "classes" else _NOT_CLASSES)
    survey.skipped = {check: reasons for check, reasons in survey.skipped.items() if reasons and check in survey.checks}
    return survey


def _chosen(inputs: Inputs, traits: Traits, named: Collection[str]) -> list[str]:
    # Whether a stochastic model's heatmaps repeat decides whether any other figure can be trusted.
    chosen = {*named, *(["stability"] if traits.samples else [])}
    if not inputs.settings.checks and traits.task == "classes":
        chosen.update(_CLASSIFIER_CHECKS)
    if not inputs.settings.checks and traits.task == "score" and inputs.dataset.fields.pair is not None:
        chosen.add("ranking")
    return [check for check in WHOLE_DATA_CHECKS if check in chosen]


def _resampler(inputs: Inputs, plan: Plan, sample: Sample, probe: Probe) -> Resampler | None:
    settings, model = inputs.settings, probe.model
    if not probe.traits.samples:
        noisy = with_dropout(model, settings.samples, sample.waiting[0]) if settings.samples else None
        if noisy is None:
            return None
        model = noisy
    asked = {*inputs.policy.require, *(settings.methods or ())}
    methods = [
        method.name
        for method in plan.everything.methods
        if concerns("stability", method.name)
        and not method.unmet(model.traits)
        and (method.name in asked or not (method.many_passes and model.traits.samples_are_rows))
    ]
    return Resampler(probe, model, methods)


def _against_labels(checks: Sequence[str], inputs: Inputs, predictor: Predictor, survey: Survey) -> None:
    is_classifier = predictor.probe.traits.task == "classes"
    predictions = class_predictions(inputs, predictor, survey.account) if is_classifier else _NOT_CLASSES
    for check in checks:
        if isinstance(predictions, str):
            survey.skipped[check][MODEL] = predictions
        else:
            (calibration if check == "calibration" else abstention).measure(predictions, survey.estimates)


def _stability(plan: Plan, sample: Sample, runner: Runner, deadline: float, survey: Survey, no_samples: str) -> None:
    resampler, probe = runner.resampler, runner.probe
    methods = [method for method in plan.everything.methods if concerns("stability", method.name)]
    if resampler is None:
        survey.skipped["stability"] = {method.name: no_samples for method in methods}
        return
    noisy = resampler.probe().traits
    dear = "every sample would repeat all of its passes; name it in --methods or --require to pay for that"
    for method in methods:
        if method.name not in resampler.methods:
            survey.skipped["stability"][method.name] = method.unmet(noisy) or dear
    reruns: dict[Method, list[tuple[np.ndarray, np.ndarray]]] = {
        method: [] for method in methods if method.name in resampler.methods
    }

    def most(method: Method) -> int:
        return DEAR_STABILITY_EXAMPLES if method.many_passes or noisy.layers else STABILITY_EXAMPLES

    waiting = list(islice(sample.waiting, max(map(most, reruns), default=0)))

    def cost(method: Method, examples: Sequence[Example]) -> float:
        return 2 * sum(method.cost(noisy, example) for example in examples)

    runner.progress.begin("Measuring stability", sum(cost(method, waiting[: most(method)]) for method in reruns))
    with suppress(OutOfTime):
        for first in range(0, len(waiting), _GROUP):
            if first and perf_counter() > deadline:
                break
            with runner.stage("stability"):
                examples = [
                    each for each in probe.predict(waiting[first : first + _GROUP]) if isinstance(each, Example)
                ]
            for method, pairs in reruns.items():
                if first < most(method):
                    with runner.stage("stability", cost(method, examples)):
                        pairs += resampler.twice(method, examples)
            runner.forget()
    for method, pairs in reruns.items():
        stability.measure(method.name, pairs, survey.estimates)
