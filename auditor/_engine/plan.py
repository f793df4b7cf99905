"""Which methods and checks an audit runs, on how many examples, and when it stops."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from auditor._checks import CHECKS
from auditor._config import definitions as _catalog
from auditor._config.policy import Policy
from auditor._config.settings import Settings
from auditor._core.method import Method
from auditor._core.model import Traits
from auditor._core.sample import Sample
from auditor._data.heatmaps import Heatmaps
from auditor._methods import method_named
from auditor._methods.custom import custom_method
from auditor._results.baseline import Baseline, check_same_reading
from auditor._results.judge import NO_BASELINE, UNSTABLE, Design, Row, by_gain, overall_verdict, verdict_if_required

AUTO_ROUNDS = (32, 64, 128, 256, 512, 1024)
# Under `auto`, what does not gate is measured on no more examples than this.
SIDE_SAMPLE = 128


@dataclass(frozen=True)
class Work:
    methods: Sequence[Method]
    checks: Mapping[str, Sequence[str]]  # the methods that each check measures


@dataclass(frozen=True)
class Plan:
    design: Design
    everything: Work
    gating: Work
    auto: bool
    fewest: int = 0  # examples, before `auto` may stop
    baseline: Baseline | None = None

    def work_after(self, examples: int) -> Work:
        return self.gating if self.auto and examples >= SIDE_SAMPLE else self.everything


def make_plan(
    settings: Settings,
    policy: Policy,
    traits: Traits,
    sample: Sample,
    heatmaps: Heatmaps | None,
    baseline: Baseline | None = None,
) -> Plan:
    shared = 0
    if baseline:
        examples = sample.put_first(baseline.keys)
        cuts = any(example.truncated for example in examples)
        check_same_reading(baseline, settings, traits.task, traits.hide, sample.limit, cuts)
        shared = max(1, len(examples))
    fewest = max(policy.min_examples, shared)
    methods = _methods(settings, policy, heatmaps, traits)
    skipped: dict[str, dict[str, str]] = defaultdict(dict)
    runs: dict[str, list[str]] = defaultdict(list)
    for check in CHECKS:
        no_data = None if check.name != "plausibility" or sample.has_rationales else "the data has no rationales"
        # Completeness costs nothing, and says whether to trust the scores that the other checks used.
        chosen = check.name in (*settings.checks, "completeness") if settings.checks else not no_data
        gates = check.name in policy.checks and any(_catalog.concerns(check.name, name) for name in policy.require)
        compared = check.name == "erasure" and baseline is not None
        for method in methods if chosen or gates or compared else ():
            if _catalog.concerns(check.name, method.name):
                if reason := method.unmet(traits) or check.unmet(traits) or no_data:
                    skipped[check.name][method.name] = reason
                else:
                    runs[check.name].append(method.name)

    if baseline:
        reasons = {method.name: method.unmet(traits) or baseline.unmet(method.name) for method in methods}
        skipped[_catalog.REGRESSION] = {name: reason for name, reason in reasons.items() if reason}
    elif _catalog.REGRESSION in (*policy.checks, *(settings.checks or ())):
        skipped[_catalog.REGRESSION] = {method.name: NO_BASELINE for method in methods}

    runnable = [method for method in methods if not method.unmet(traits)]
    gating = {
        check: required
        for check, measured in runs.items()
        if check in (*policy.checks, "completeness", *(["erasure"] if baseline else []))
        and (required := [method for method in measured if method in policy.require])
    }
    design = Design(
        methods=[method.name for method in methods],
        checks=list({**runs, **skipped}),
        looks=_looks(settings, sample.most, fewest, baseline),
        skipped=dict(skipped),
        score_output=traits.task == "score",
    )
    required_work = Work([method for method in runnable if method.name in policy.require], gating)
    return Plan(design, Work(runnable, dict(runs)), required_work, settings.examples == "auto", fewest, baseline)


def _methods(settings: Settings, policy: Policy, heatmaps: Heatmaps | None, traits: Traits) -> list[Method]:
    asked = settings.methods or [method.name for method in _catalog.METHODS if not method.opt_in]
    names = dict.fromkeys([*asked, *policy.require, *(["custom"] if heatmaps else []), _catalog.CONTROL])
    order = [method.name for method in _catalog.METHODS]
    return [
        custom_method(heatmaps) if name == "custom" else method_named(name, traits.series)
        for name in sorted(names, key=lambda name: order.index(name.partition(":")[0]))
    ]


def _looks(settings: Settings, available: int, fewest: int, baseline: Baseline | None) -> list[int]:
    auto = settings.examples == "auto"
    if auto:
        # A regression passes unless a drop is proven, so stopping early would favour it.
        final = min(fewest if baseline else max(fewest, AUTO_ROUNDS[-1]), available)
    else:
        final = available if settings.examples == "all" else min(int(settings.examples), available)
    earlier: Sequence[int] = ()
    if settings.time_limit is not None or (auto and not baseline):  # a time limit needs looks to fall back on
        earlier = AUTO_ROUNDS
    elif auto and baseline and baseline.has_side_sample:
        earlier = [SIDE_SAMPLE]
    return [*(size for size in earlier if size < final), final]


def _may_settle(row: Row) -> bool:
    return row["verdict"] == "inconclusive" and row["reason"] != UNSTABLE


def is_settled(summary: list[Row], policy: Policy, examples: int) -> bool:
    """Whether another look could still change what the user is told to do."""
    growing = [row for row in summary if row["required"] and row["check"] not in _catalog.WHOLE_DATA_CHECKS]
    verdict = overall_verdict(growing)
    if verdict == "pass" or not growing:
        return True
    if verdict == "inconclusive" and any(map(_may_settle, growing)):
        return False
    # What was required fails or cannot run, so the user needs to know what to use instead.
    others = [method for method in by_gain(summary) if method not in policy.require]
    if examples >= SIDE_SAMPLE or not others:
        return True
    verdicts = [verdict_if_required(summary, method, policy) for method in others]
    return next((verdict == "pass" for verdict in verdicts if verdict != "fail"), True)
