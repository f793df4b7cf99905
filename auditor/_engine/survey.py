"""The checks that take the data as a whole. They run first, on their own and larger sample."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter

from auditor._checks import abstention, calibration
from auditor._checks.estimates import Estimates
from auditor._checks.labelled import Account, class_predictions, measure_ranking
from auditor._checks.predicting import UNASKED_TOKENS, Predictor
from auditor._config.definitions import MODEL, WHOLE_DATA_CHECKS, concerns
from auditor._core.model import Traits
from auditor._core.probe import Probe
from auditor._core.sample import Sample
from auditor._engine.doubts import find_doubts
from auditor._engine.plan import Plan
from auditor._engine.repeating import make_resampler, measure_stability
from auditor._engine.runner import Runner
from auditor._engine.sources import Inputs
from auditor._models.discovery.dropout import NO_DROPOUT
from auditor._results.judge import Doubt

NO_SAMPLES = "the model has no noise; --samples N turns its dropout on"
_NOT_CLASSES = "it is for classifiers with one label a record"
_SHARE_OF_TIME = 0.25
_CLASSIFIER_CHECKS = ("calibration", "abstention", "stability")


@dataclass
class Survey:
    estimates: Estimates = field(default_factory=Estimates)
    account: Account = field(default_factory=Account)
    checks: list[str] = field(default_factory=list)
    skipped: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    warnings: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)

    def added_to(self, plan: Plan) -> Plan:
        checks, skipped = [*plan.design.checks, *self.checks], {**plan.design.skipped, **self.skipped}
        design = replace(plan.design, checks=checks, skipped=skipped, estimates=self.estimates.rows, doubts=self.doubts)
        return replace(plan, design=design)


def take_survey(inputs: Inputs, plan: Plan, sample: Sample, runner: Runner) -> Survey:
    """Also gives the runner its resampler, if there is noise to draw."""
    settings, traits = inputs.settings, runner.probe.traits
    named = {*(settings.checks or ()), *inputs.policy.checks}
    survey = Survey(checks=_chosen(inputs, traits, named))
    repeatable = [method for method in plan.everything.methods if concerns("stability", method.name)]
    resampler = runner.resampler = make_resampler(inputs, repeatable, sample, runner.probe)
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
    if "stability" in survey.checks and resampler:
        survey.skipped["stability"] = measure_stability(repeatable, sample, runner, deadline, survey.estimates)
    else:
        reason = no_samples if traits.task == "classes" else _NOT_CLASSES
        survey.skipped["stability"] = {method.name: reason for method in repeatable}
    survey.skipped = {check: reasons for check, reasons in survey.skipped.items() if reasons and check in survey.checks}
    with runner.stage("predict"):
        survey.doubts = find_doubts(sample, runner.probe, survey.estimates)
    return survey


def _chosen(inputs: Inputs, traits: Traits, named: Collection[str]) -> list[str]:
    # Whether a stochastic model's heatmaps repeat decides whether any other figure can be trusted.
    chosen = {*named, *(["stability"] if traits.samples else [])}
    if not inputs.settings.checks and traits.task == "classes":
        chosen.update(_CLASSIFIER_CHECKS)
    if not inputs.settings.checks and traits.task == "score" and inputs.dataset.fields.pair is not None:
        chosen.add("ranking")
    return [check for check in WHOLE_DATA_CHECKS if check in chosen]


def _against_labels(checks: Sequence[str], inputs: Inputs, predictor: Predictor, survey: Survey) -> None:
    is_classifier = predictor.probe.traits.task == "classes"
    predictions = class_predictions(inputs, predictor, survey.account) if is_classifier else _NOT_CLASSES
    for check in checks:
        if isinstance(predictions, str):
            survey.skipped[check][MODEL] = predictions
        else:
            (calibration if check == "calibration" else abstention).measure(predictions, survey.estimates)
