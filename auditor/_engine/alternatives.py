"""After the verdict, which none of this can change: the other methods, cheapest first, and the other checks."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from auditor._core.example import Example
from auditor._core.meter import OutOfTime
from auditor._core.method import Method
from auditor._engine.costs import over_budget
from auditor._engine.doubts import doubts_from_losses, doubts_of_failures
from auditor._engine.plan import SIDE_SAMPLE, Work
from auditor._engine.rounding import choose_rounding
from auditor._engine.runner import Runner, leave_undefined
from auditor._engine.standing import Round, Standing
from auditor._results.summary import Verdict
from auditor._util.causes import Cause
from auditor._util.wording import listed

_TOO_LATE = Cause("out-of-time", "the time limit came first; raise it", "user")
_CUT_SHORT = "The time limit came after the verdict, but before the other methods and checks were done."
_MOST_NAMED = 3


class Alternatives:
    def __init__(self, standing: Standing, runner: Runner, decided: Round) -> None:
        self._standing, self._runner, self._decided = standing, runner, decided
        self._audit, self._plan = standing.audit, standing.plan
        self._done: Round | None = decided  # None if more has been measured since
        self._of_the_gate = len(self._audit.sample.drawn)
        self._examples: Counter[Method] = Counter()  # how many each has had
        self._failures: Counter[str] = Counter()  # by method

    def measure(self, after_each_step: Callable[[Callable[[], Round]], None]) -> Round:
        """Judging takes time, so the caller is handed the means to have it done."""
        try:
            if self._decided.cut_short:
                raise OutOfTime
            for _ in self._work():
                after_each_step(self._judged)
        except OutOfTime:
            self._audit.findings.warnings += [] if self._decided.cut_short else [_CUT_SHORT]
            self._done = None
            return self._standing.with_the_rest_skipped(self._judged(), _TOO_LATE)
        return self._judged()

    def _work(self) -> Iterator[None]:
        audit, plan = self._audit, self._plan
        most = max(SIDE_SAMPLE, plan.rounds[0]) if plan.auto else plan.rounds[-1]
        sizes = [size for size in plan.rounds if size <= most]
        shared = sorted({min(size, self._of_the_gate) for size in sizes} - {0})
        for size in shared:
            for methods in self._cheapest_first(size):
                if wanted := [method for method in methods if self._is_wanted(method)]:
                    self._measure(wanted, size)
                    yield
        while method := self._last_hope(sizes[-1]):
            size = next(size for size in sizes if size > self._examples[method])
            with audit.meter.stage("predict", 1):
                audit.sample.draw_to(size, audit.probe)
            self._measure([method], size)
            yield
        if shared and plan.describing.checks:
            self._run(audit.sample.drawn[: shared[-1]], plan.describing, "Running the other checks", 0)
        audit.meter.lift_early_deadline()
        for check in plan.deferred:
            assert check.before is not None
            check.before(audit, plan.everything.checks[check])
            self._done = None

    def _cheapest_first(self, size: int) -> list[list[Method]]:
        """Those of a few passes go together, and so do all where the sample is too large to keep its rows."""
        traits, examples = self._audit.traits, self._audit.sample.drawn[:size]
        dear = [method for method in self._plan.alternatives if method.many_passes and size <= SIDE_SAMPLE]
        dear.sort(key=lambda method: sum(method.cost(traits, example) for example in examples))
        return [[method for method in self._plan.alternatives if method not in dear], *([method] for method in dear)]

    def _is_wanted(self, method: Method) -> bool:
        is_control = method.name in self._audit.definitions.controls
        return not self._plan.auto or is_control or not self._examples[method] or self._is_open(method)

    def _is_open(self, method: Method) -> bool:
        withheld = self._judged().design.standing_doubts(self._audit.policy, method.name)
        return not withheld and self._verdict_on(method.name) == "inconclusive"

    def _verdict_on(self, method: str) -> Verdict:
        return self._standing.judge.verdict_if_required(self._judged().summary, method)

    def _last_hope(self, most: int) -> Method | None:
        """While nothing has passed that the user could ship, the best of the undecided gets examples of its own."""
        audit, plan = self._audit, self._plan
        # Examples that were drawn for a slice cannot also be a part of the random sample.
        if not plan.auto or self._standing.slices.findings.by_row or not audit.policy.gates_methods(audit.definitions):
            return None
        if self._decided.summary.verdict == "pass":
            return None
        left_out = [*audit.definitions.controls, *audit.policy.require, *over_budget(audit, plan.alternatives)]
        ranked = self._judged().summary.by_gain(without=left_out)
        if any(self._verdict_on(name) == "pass" for name in ranked):
            return None
        undecided = {method.name: method for method in plan.alternatives if self._is_open(method)}
        best = next((undecided[name] for name in ranked if name in undecided), None)
        return best if best and self._examples[best] < min(most, audit.sample.most) else None

    def _measure(self, methods: Sequence[Method], size: int) -> None:
        if any(method.estimates and not self._examples[method] for method in methods):
            choose_rounding(self._audit)
        first, names = self._examples[methods[0]], [method.name for method in methods]
        examples = self._audit.sample.drawn[first:size]
        what = listed(names) if len(names) <= _MOST_NAMED else f"{len(names)} more methods"
        title = f"Measuring {what} on examples {first + 1} to {first + len(examples)}"
        self._run(examples, self._plan.judging(methods), title, first)
        self._examples.update(dict.fromkeys(methods, size - first))

    def _run(self, examples: Sequence[Example], work: Work, title: str, first: int) -> None:
        """The sample is settled, so where the model fails, only the method or check that met the failure loses."""
        runner, self._done = self._runner, None
        with self._audit.findings.undone_on_error():
            failed = [example for example, _ in runner.measure(examples, work, title, first)]
            for part in work.parts if failed else ():
                for example, failure in runner.measure(failed, part, title, first):
                    self._failures.update(method.name for method in part.methods)
                    for check, methods in part.checks.items():
                        for method in methods:
                            leave_undefined(self._audit, example, check, method, failure.cause)

    def _judged(self) -> Round:
        if self._done:
            return self._done
        examples = {method.name: min(count, len(self._audit.sample.drawn)) for method, count in self._examples.items()}
        doubts = [*doubts_from_losses(self._audit), *doubts_of_failures(self._failures, examples)]
        done = self._standing.judged(doubts, self._decided.design)
        self._done = Round(done.design, done.summary, self._decided.cut_short)
        return self._done
