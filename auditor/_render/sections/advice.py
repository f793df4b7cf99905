"""What would decide the results that are inconclusive."""

from math import inf

from auditor._results.judge import MIN_REACTING, STRADDLES, TOO_FEW_EXAMPLES, examples_to_decide
from auditor._results.results import Results
from auditor._results.summary import Result


def advice(results: Results, undecided: list[Result]) -> list[str]:
    info = results.info
    sampled = [result for result in undecided if not info.definitions.check(result.check).whole_data]
    if not sampled:
        is_close = any(result.is_due_to(STRADDLES) for result in undecided)
        return ["More records would narrow the interval."] if is_close else []
    own = [result for result in sampled if not result.definition.paired]
    scarce = [result for result in own if result.definition.needs_reaction and result.n < MIN_REACTING]
    if any(not result.n for result in scarce):
        return [f"A model that is untrained, or ignores these {info.terms.nouns.inputs}, has nothing to explain."]
    wanting = [result for result in own if result.is_due_to(STRADDLES) or result in scarce]
    if not wanting and not any(result.is_due_to(TOO_FEW_EXAMPLES) for result in undecided):
        return [] if own else ["Make the baseline again, on more examples."]
    needed = max(_enough(results, wanting) if wanting else 0, info.policy.min_examples)
    if needed == inf:
        return ["It is so near the threshold that no practical number of examples would decide it."]
    opening = f"About {needed:,} examples would probably decide it" if wanting else f"It needs {needed:,}"
    if needed > info.sample.available:
        return [f"{opening}, and the data has {info.sample.available:,}: add more."]
    return [f"{opening}: {'run check with' if info.judged_again else 'use'} --examples {needed}."]


def _enough(results: Results, wanting: list[Result]) -> float:
    """One fail decides the verdict; a pass needs every result."""
    leaning_bad = [
        each for each in wanting if ((each.value or 0) < (each.threshold or 0)) == each.definition.higher_is_better
    ]
    # A method that was not required at the time was measured on fewer examples than were audited.
    sizes = [
        examples_to_decide(result, len(results.values(result.path, result.method))) or inf
        for result in leaning_bad or wanting
    ]
    return min(sizes) if leaning_bad else max(sizes)
