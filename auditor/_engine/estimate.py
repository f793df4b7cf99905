"""Says how long an audit will take, before it starts."""

from collections.abc import Sequence
from time import perf_counter

from auditor._core.audit import Audit
from auditor._core.example import Example
from auditor._core.hooks import Hooks
from auditor._util.progress import duration

_TIMED_TOKENS = 512


def announce(audit: Audit, examples: Sequence[Example], gating: float, in_all: float, most_examples: int) -> None:
    """The costs are in tokens."""
    probe, example = audit.probe, examples[0]
    began = perf_counter()

    def timed_pass(most: int) -> int:
        # Where positions are light, anything short of a full batch would time the call's overhead.
        rows = max(1, most if probe.traits.light_positions else min(most, _TIMED_TOKENS // example.length))
        return len(probe.run(example, rows, Hooks()))

    tokens = probe.batcher.shrinking(example.length, timed_pass) * example.length
    verdict, end = (duration(max(1, cost * (perf_counter() - began) / tokens)) for cost in (gating, in_all))
    more = f" Up to {most_examples:,} may follow." if most_examples > len(examples) else ""
    audit.meter.progress.say(
        f"Estimate: about {end} for the first {len(examples)} examples, {verdict} of it for the verdict.{more}"
    )
