"""The top of a report: the verdict, its reasons, and what to do next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from auditor._config.definitions import CITATIONS, MODEL
from auditor._render.sections.cautions import cautions
from auditor._render.sections.commands import Commands, NextStep
from auditor._render.sections.methods import tested_methods
from auditor._render.sections.next_steps import next_steps
from auditor._render.sections.reasons import answer, reason
from auditor._render.sections.slices import coverage
from auditor._render.sections.witnesses import Witness, witnesses
from auditor._results.methods import tied_groups
from auditor._results.recommendation import Recommendation, recommendation
from auditor._results.results import Results
from auditor._results.summary import Verdict, verdict_of
from auditor._util.wording import listed


@dataclass(frozen=True)
class Headline:
    verdict: Verdict
    answer: str
    reasons: list[str]
    warnings: list[str]
    passed: str
    recommended: Recommendation
    next_steps: list[NextStep]
    witnesses: list[Witness]


def headline(results: Results, method_verdicts: Mapping[str, Verdict], commands: Commands) -> Headline:
    gating, required = results.judged.required, results.info.policy.require
    verdicts = {**method_verdicts, MODEL: verdict_of(result for result in gating if result.method == MODEL)}
    judged = [name for name in (*required, MODEL) if any(result.method == name for result in gating)]
    blamed = [name for name in judged if verdicts[name] == results.verdict]
    advised = recommendation(results, method_verdicts)
    unproven = sorted((name for name in judged if verdicts[name] != "pass"), key=lambda name: name not in blamed)
    return Headline(
        results.verdict,
        answer(results, blamed or judged or required),
        [reason(results, name, verdicts[name]) for name in dict.fromkeys([*blamed, *(judged or required)])]
        + coverage(results)
        + _by_default(results, judged),
        cautions(results),
        " ".join([_passed(results, verdicts), *_on_cost(results, advised, verdicts)]),
        advised,
        next_steps(results, method_verdicts, advised, commands),
        witnesses(results, unproven),
    )


def _by_default(results: Results, judged: Sequence[str]) -> list[str]:
    """A report does not say whether a policy's file named the method."""
    info = results.info
    is_chosen = info.settings.require or (info.judged_again and info.judged_again.saved_require != "attention")
    if is_chosen or info.policy.require != ("attention",) or "attention" not in judged:
        return []
    how = "the default" if info.policy.file else "judged only by default"
    return [f"Attention is {how}: --require names the heatmap that you ship."]


def _passed(results: Results, verdicts: Mapping[str, Verdict]) -> str:
    tested = tested_methods(results)
    if not (passing := [method for method in tested if verdicts.get(method) == "pass"]):
        if not tested:
            has_controls = any(each.n for each in results.judged.of("erasure"))
            return "Only the controls were tested." if has_controls else "No method was tested."
        if len(tested) == 1:
            return f"Only {tested[0]} {'were' if tested[0] == CITATIONS else 'was'} tested."
        undecided = sum(verdicts.get(method) == "inconclusive" for method in tested)
        failed = len(tested) - undecided
        counts = [f"{failed} failed"] * bool(failed) + [f"{undecided} undecided"] * bool(undecided)
        return f"No method has passed: {', '.join(counts)}."
    ranked = tied_groups(results, [method for method in passing if method in results.ranked_methods])
    groups = [listed(group) + (" (tied)" if len(group) > 1 else "") for group in ranked]
    groups += [method for method in passing if method not in results.ranked_methods]
    return f"Passed{', best first' if len(passing) > 1 else ''}: {'; '.join(groups)}."


def _on_cost(results: Results, advised: Recommendation, verdicts: Mapping[str, Verdict]) -> list[str]:
    if (costs := results.info.costs) is None:
        return []

    def priced(method: str) -> str:
        return f"{method} ({_passes(costs.passes(method)) if method in costs.methods else 'cost unknown'})"

    said = []
    if advised.best and advised.best == advised.cheapest:
        said.append(f"The best and cheapest is {priced(advised.best)}.")
    elif advised.best and advised.cheapest:
        said.append(f"The best is {priced(advised.best)}, and the cheapest {priced(advised.cheapest)}.")
    if advised.budget is None:
        return said
    budget = f"the budget of {_passes(advised.budget)}"
    if advised.chosen:
        return [*said, f"Within {budget}, the best is {priced(advised.chosen)}."]
    if advised.best:
        is_known = all(method in costs.methods for method in results.ranked_methods if verdicts.get(method) == "pass")
        said.append(f"None that passed {'fits' if is_known else 'is known to fit'} {budget}.")
    if undecided := [method for method in costs.within(advised.budget) if verdicts.get(method) == "inconclusive"]:
        said.append(f"Within {'it' if advised.best else budget}, the audit could not decide on {listed(undecided)}.")
    return said


def _passes(count: float) -> str:
    return f"{count:,g} pass{'' if count == 1 else 'es'}"
