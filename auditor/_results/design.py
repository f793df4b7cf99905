"""What judging must know about how the measurements were taken."""

from dataclasses import dataclass

from auditor._config.policy import Policy
from auditor._config.validation import Schema
from auditor._util.causes import Cause


@dataclass(frozen=True)
class Doubt:
    """Evidence that the figures are not about the model that the user means, on the data that they mean."""

    cause: Cause
    of_weakness: bool = False  # a model that is merely weak would give it too
    method: str | None = None  # None withholds every verdict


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

    def standing_doubts(self, policy: Policy, method: str | None = None) -> list[Doubt]:
        """Those that withhold this method's verdict, or every verdict."""
        doubts = (doubt for doubt in self.doubts if doubt.method in (None, method))
        return [doubt for doubt in doubts if not (doubt.of_weakness and policy.accept_weak_model)]
