"""Says how long an audit will take, before it starts."""

from collections.abc import Sequence
from time import perf_counter

from auditor._core.model import Edit, Example
from auditor._engine.plan import Plan
from auditor._engine.runner import Runner
from auditor._util.progress import duration

_TIMED_TOKENS = 512


def announce(plan: Plan, examples: Sequence[Example], runner: Runner) -> None:
    probe, example = runner.probe, examples[0]
    began = perf_counter()

    def timed_pass(most: int) -> int:
        # A series' cells cost so little that anything short of a full batch would time the call's overhead.
        rows = max(1, most if probe.traits.series else min(most, _TIMED_TOKENS // example.length))
        return len(probe.run(example, rows, Edit()))

    tokens = probe.shrinking(example.length, timed_pass) * example.length
    seconds = runner.cost(examples, plan.everything) * (perf_counter() - began) / tokens
    most = plan.design.looks[-1]
    more = f" Up to {most:,} may follow." if most > len(examples) else ""
    runner.progress.say(f"Estimate: about {duration(max(1, seconds))} for the first {len(examples)} examples.{more}")
