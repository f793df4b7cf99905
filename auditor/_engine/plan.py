"""Which methods and checks an audit runs, and on how many examples."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import islice

from auditor._config.definitions import CITATIONS, MODEL
from auditor._config.settings import Settings
from auditor._core.audit import Audit
from auditor._core.check import Check
from auditor._core.method import Method
from auditor._core.model import Traits
from auditor._core.probe import Probe
from auditor._core.resampler import Resampler, no_samples
from auditor._core.sample import Sample
from auditor._data.heatmaps import Supplied
from auditor._engine.registry import Registry
from auditor._engine.request import Request
from auditor._results.baseline import Baseline, check_same_reading
from auditor._util.errors import AuditError

AUTO_ROUNDS = (32, 64, 128, 256, 512, 1024)
# Under `auto`, what does not gate is measured on no more examples than this.
SIDE_SAMPLE = 128


@dataclass(frozen=True)
class Work:
    methods: Sequence[Method]
    checks: Mapping[Check, Sequence[Method]]  # with the methods that each measures; none, if it is about the model

    def of(self, methods: Sequence[Method]) -> "Work":
        """These methods, with their part of the checks."""
        own = {check: [each for each in measured if each in methods] for check, measured in self.checks.items()}
        return Work(methods, {check: measured for check, measured in own.items() if measured})

    @property
    def parts(self) -> list["Work"]:
        """Each method with its checks; or, of checks alone, each check."""
        return [self.of([each]) for each in self.methods] or [Work((), dict([each])) for each in self.checks.items()]


@dataclass(frozen=True)
class Plan:
    methods: Sequence[str]  # those that cannot run included
    checks: Sequence[str]  # likewise
    rounds: Sequence[int]  # the sample's size after each
    everything: Work
    gating: Work
    would_gate: Set[str]  # the checks that decide on a method, if it is required
    deferred: Sequence[Check]  # whose first step waits for the verdict
    auto: bool
    fewest: int  # examples, before `auto` may stop

    def gating_after(self, examples: int) -> Work:
        """With the other methods whose scores a gating check reads, as far as what does not gate is measured."""
        read = {name for check in self.gating.checks for name in check.reads}
        others = [each for each in self.alternatives if each.name in read and (examples < SIDE_SAMPLE or not self.auto)]
        return Work([*self.gating.methods, *others], self.gating.checks)

    @property
    def alternatives(self) -> list[Method]:
        return [method for method in self.everything.methods if method not in self.gating.methods]

    def judging(self, methods: Sequence[Method]) -> Work:
        checks = self.everything.checks.items()
        return Work((), {check: measured for check, measured in checks if check.name in self.would_gate}).of(methods)

    @property
    def describing(self) -> Work:
        """The checks of examples that are left once every method has been judged."""
        done = (self.gating.checks, self.judging(self.alternatives).checks)
        left = {
            check: [method for method in measured if not any(method in each.get(check, ()) for each in done)]
            for check, measured in self.everything.checks.items()
            if check.on_examples
        }
        return Work((), {check: measured for check, measured in left.items() if measured})

    @property
    def results(self) -> set[tuple[str, str]]:
        """Each check and method that is to have some."""
        return {
            (check.name, name)
            for check, measured in self.everything.checks.items()
            if check.on_examples or check in self.deferred
            for name in [method.name for method in measured] or [MODEL]
        }


def choose_methods(request: Request, traits: Traits, heatmaps: Supplied) -> list[Method]:
    registry = request.registry
    known = registry.methods_for(registry.methods, traits, heatmaps)
    # Citations are judged in a few passes, and need no control. Heatmaps of the same answers take thirty times as many.
    if traits.task.generates and {*request.policy.require, *(request.settings.methods or ())} == {CITATIONS}:
        return registry.methods_for([CITATIONS], traits)
    asked = request.settings.methods or [method.name for method in known if not method.opt_in]
    # What costs no work of the model's, and is on hand, always runs.
    free = [method.name for method in known if not method.uses_model and not method.opt_in]
    order = list(registry.methods)
    names = sorted(
        dict.fromkeys([*asked, *request.policy.require, *free]), key=lambda name: order.index(name.partition(":")[0])
    )
    return registry.methods_for(names, traits, heatmaps)


def make_resampler(request: Request, methods: Sequence[Method], sample: Sample, probe: Probe) -> Resampler | None:
    """None if there is no noise to draw."""
    settings, task = request.settings, probe.traits.task
    noisy = probe.model if probe.traits.samples else None
    if noisy is None and settings.samples:
        if not task.exclusive:
            raise AuditError(f"--samples is for classifiers, and this model's task is '{task.name}'. Leave it out.")
        noisy = probe.model.with_dropout(settings.samples, sample.waiting[0])
    if noisy is None:
        return None
    traits, asked = noisy.traits, {*request.policy.require, *(settings.methods or ())}
    affordable = [each for each in methods if each.name in asked or not (each.many_passes and traits.samples_are_rows)]
    return Resampler(probe, noisy, [each.name for each in affordable if each.uses_model and not each.unmet(traits)])


def may_run(check: Check, request: Request) -> bool:
    """As far as can be told before the model is loaded."""
    return not request.settings.checks or check.name in (*request.settings.checks, *request.policy.checks)


def make_plan(audit: Audit, methods: Sequence[Method], registry: Registry) -> Plan:
    """What cannot run goes into the findings, with its cause."""
    settings, policy = audit.settings, audit.policy
    fewest = max(policy.min_examples, _put_the_baseline_first(audit))
    if settings.samples and not audit.resampler:
        audit.findings.warnings.append(f"There are no samples: {no_samples(settings)}.")

    def gates(check: Check) -> bool:
        return check.name in policy.checks and any(
            audit.definitions.concerns(check.name, each) for each in (*policy.require, MODEL)
        )

    def is_asked(check: Check) -> bool:
        return check.name in settings.checks if settings.checks else check.by_default(audit)

    chosen: set[str] = set()
    gating: set[str] = set()
    would_gate = {name for name, check in registry.checks.items() if check.info.gates} | set(policy.checks)
    runs: dict[Check, Sequence[Method]] = {}
    for check in reversed(registry.checks.values()):  # a check needs only earlier ones
        if gates(check) or check.always(audit):
            gating.add(check.name)
        if check.name in chosen | gating or is_asked(check):
            chosen.add(check.name)
            if check.info.derived:
                continue
            if (measured := _measurable(audit, check, methods)) or check.info.about == "model":
                runs = {check: measured} | runs
                chosen.update(check.needs)
                gating.update(check.needs if check.name in gating else ())
                would_gate.update(check.needs if check.name in would_gate | gating else ())

    runnable = [method for method in methods if not method.unmet(audit.traits)]
    required = [method for method in runnable if method.name in policy.require]
    of_the_gate = Work((), {check: measured for check, measured in runs.items() if check.name in gating}).of(required)
    of_the_model = {check: measured for check, measured in runs.items() if check.on_examples and not measured}
    return Plan(
        [method.name for method in methods],
        [name for name in registry.checks if name in chosen],
        _rounds(settings, audit.sample.most, fewest, audit.sources.baseline),
        Work(runnable, runs),
        Work(required, {**of_the_gate.checks, **of_the_model}),
        would_gate | gating,
        [check for check in runs if check.can_wait and check.name not in gating],
        settings.examples == "auto",
        fewest,
    )


def _measurable(audit: Audit, check: Check, methods: Sequence[Method]) -> list[Method]:
    measured = []
    for method in methods:
        cannot_run = method.unmet(audit.traits)
        # The checks of examples already say why a method did not run.
        if audit.definitions.concerns(check.name, method.name) and not (cannot_run and check.info.whole_data):
            if cause := cannot_run or check.unmet(audit, method):
                audit.findings.skipped[check.name][method.name] = cause
            else:
                measured.append(method)
    return measured


def _put_the_baseline_first(audit: Audit) -> int:
    """Returns how many examples must be drawn to have those that the two audits share."""
    if (baseline := audit.sources.baseline) is None:
        return 0
    sample, traits, shared = audit.sample, audit.traits, baseline.shared
    # New records among them keep the sample a random one, unless they would more than double it.
    reach = sample.reach(shared)
    is_near = reach <= (2 * len(shared) if audit.settings.examples == "auto" else len(shared))
    examples = list(islice(sample.waiting, reach)) if is_near else sample.put_first(shared)
    cuts = any(example.truncated for example in examples)
    limit, segment = audit.sample.limit, audit.sample.segment
    check_same_reading(baseline, audit.settings, traits.task.name, traits.hide, limit, cuts, segment)
    return max(1, len(examples))


def _rounds(settings: Settings, available: int, fewest: int, baseline: Baseline | None) -> list[int]:
    auto = settings.examples == "auto"
    if auto:
        # A regression passes unless a drop is proven, so stopping early would favour it.
        final = min(fewest if baseline else max(fewest, AUTO_ROUNDS[-1]), available)
    else:
        final = available if settings.examples == "all" else min(int(settings.examples), available)
    earlier: Sequence[int] = ()
    if settings.time_limit is not None or (auto and not baseline):  # a time limit needs rounds to fall back on
        earlier = AUTO_ROUNDS
    elif auto and baseline and baseline.has_side_sample:
        earlier = [SIDE_SAMPLE]
    return [*(size for size in earlier if size < final), final]
