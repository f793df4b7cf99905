"""Which method to ship. It rests on passes, never on times, so that it is the same in every run."""

from collections.abc import Mapping
from dataclasses import dataclass

from auditor._results.results import Results
from auditor._results.summary import Verdict

CHEAP = 3  # passes: the prediction, and one more with its gradient


@dataclass(frozen=True)
class Recommendation:
    best: str | None  # of the methods that pass, the one with the most gain
    cheapest: str | None  # of those; the better, if several cost the same
    budget: float | None
    chosen: str | None  # the best within the budget, if there is one
    fit: bool  # whether `auditor fit` is worth a try


def recommendation(results: Results, verdicts: Mapping[str, Verdict]) -> Recommendation:
    info = results.info
    costs, budget = info.costs, info.settings.budget
    passing = [method for method in results.ranked_methods if verdicts.get(method) == "pass"]
    best = next(iter(passing), None)
    if costs is None:
        return Recommendation(best, None, None, best, False)
    cheapest = min((method for method in passing if method in costs.methods), key=costs.passes, default=None)
    affordable = [method for method in passing if method in costs.within(budget or CHEAP)]
    is_wanted = not affordable and (results.verdict == "fail" or bool(budget and cheapest))
    chosen = best if budget is None else next(iter(affordable), None)
    return Recommendation(best, cheapest, budget, chosen, is_wanted and info.used.can_fit and not info.settings.fitted)
