"""What judging must know about how the measurements were taken."""

from dataclasses import dataclass, field

from pydantic import Field

from auditor._config.policy import Policy
from auditor._config.validation import Schema
from auditor._util.causes import Cause


@dataclass(frozen=True)
class Doubt:
    """Evidence that the figures are not about the model that the user means, on the data that they mean."""

    cause: Cause
    of_weakness: bool = False  # a model that is merely weak would give it too
    method: str | None = None  # None withholds every verdict
    fails_on: tuple[str, ...] = ()  # if any, it withholds only a fail, and only on these measures


@dataclass(frozen=True)
class Slice:
    """A group of records. Its examples are a random sample of it."""

    name: str
    rows: tuple[int, ...]
    weights: dict[int, float] = field(default_factory=dict)  # by row, where not 1
    private_name: str | None = None  # what to call it where the data's text is left out


@dataclass(frozen=True)
class Estimate:
    """From a check that takes the data as a whole, and so gives its own interval."""

    check: str
    method: str
    measure: str
    value: float | None
    low: float | None
    high: float | None
    n: int
    reason: str | None


class Design(Schema):
    methods: tuple[str, ...]
    checks: tuple[str, ...]
    rounds: tuple[int, ...]  # the planned sample sizes, which the intervals pay for
    skipped: dict[str, dict[str, Cause]]  # check -> method -> why it could not run
    score_output: bool
    doubts: tuple[Doubt, ...]
    estimates: tuple[Estimate, ...]
    # For each size of the sample: how many records each example stands for, by row, where that is not 1.
    weights: dict[int, dict[int, float]] = Field(default_factory=dict)
    slices: tuple[Slice, ...] = ()
    extra_rows: tuple[int, ...] = ()  # drawn to fill a slice, so they count in no other result
    uncompared: tuple[str, ...] = ()  # changes in measures that the baseline has in another version

    def weights_for(self, examples: int) -> dict[int, float]:
        return self.weights.get(min((size for size in self.weights if size >= examples), default=0), {})

    def standing_doubts(self, policy: Policy, method: str | None = None) -> list[Doubt]:
        """Those that withhold this method's verdict, or every verdict."""
        doubts = (doubt for doubt in self.doubts if doubt.method in (None, method) and not doubt.fails_on)
        return [doubt for doubt in doubts if not (doubt.of_weakness and policy.accept_weak_model)]
