"""What would decide the results that are inconclusive."""

from dataclasses import dataclass
from math import ceil, inf

from auditor._results.judge import MIN_REACTING, STRADDLES, TOO_FEW_EXAMPLES, examples_to_decide
from auditor._results.results import Results
from auditor._results.slices import LOOKS_BAD, UNDER_BAR
from auditor._results.summary import Result

MOST_IN_ROUNDS = 1024  # as --examples auto takes
_WORTH_COLLECTING, _WORTH_RUNNING = 2_000, 10_000  # examples
_FEW_REACT = (
    "Check that this is the trained model, and that the data is like what it serves. For a detector, give its "
    "--cutoff, or audit data with more positives."
)
_BORDERLINE = (
    "Treat it as unproven, since more of this data is unlikely to settle it. If that figure is good enough for you, "
    "give the measure a looser threshold in a policy."
)


@dataclass(frozen=True)
class Advice:
    sentence: str  # for the reason
    step: str
    examples: int | None = None  # a sample that the data has, and that is worth a run


def advice(results: Results, undecided: list[Result]) -> Advice | None:
    info = results.info
    sampled = [result for result in undecided if not info.definitions.check(result.check).whole_data]
    if not sampled:
        return _for_whole_data(results, undecided)
    own = [result for result in sampled if not result.definition.paired]
    scarce = [result for result in own if result.definition.needs_reaction and result.n < MIN_REACTING]
    if any(not result.n for result in scarce):
        inputs = info.terms.nouns.inputs
        return Advice(f"A model that is untrained, or ignores these {inputs}, has nothing to explain.", _FEW_REACT)
    wanting = [result for result in own if result.is_due_to(STRADDLES) or result in scarce]
    if not wanting and not any(result.is_due_to(TOO_FEW_EXAMPLES) for result in undecided):
        step = "Audit the last release with a larger --examples, and give that report as --baseline."
        return None if own else Advice("Make the baseline again, on more examples.", step)
    fewest = info.policy.min_examples
    if not wanting:
        return _of_size(results, "It needs {:,}", fewest)
    practical = max(_WORTH_COLLECTING, min(info.sample.available, _WORTH_RUNNING))
    if (needed := _enough(results, wanting)) <= practical:
        return _of_size(results, "About {:,} examples would probably decide it", max(int(needed), fewest))
    if not scarce:
        on_it = "It sits on the threshold, so no sample size is sure to decide it."
        return _on_a_larger_sample(results, wanting[0], on_it) or Advice(on_it, _BORDERLINE)
    needed = max(10 * ceil(0.15 * _measured(results, each) * MIN_REACTING / each.n) for each in scarce)
    if needed > practical:
        return Advice("So few react that no practical number of examples would decide it.", _FEW_REACT)
    return _of_size(results, "About {:,} examples would give enough that react", max(needed, fewest))


def _for_whole_data(results: Results, undecided: list[Result]) -> Advice | None:
    if any(result.is_due_to(STRADDLES) for result in undecided):
        return Advice("More records would narrow the interval.", "Audit a file with more records.")
    if bar := next((result for result in undecided if result.is_due_to(UNDER_BAR)), None):
        return _on_a_larger_sample(results, bar, "") or Advice("", _BORDERLINE)
    if any(result.is_due_to(LOOKS_BAD) for result in undecided):
        return Advice("", "Add records of that group to the data, and audit again.")
    return None


def _of_size(results: Results, opening: str, needed: int) -> Advice:
    info, opening = results.info, opening.format(needed)
    if needed > info.sample.available:
        sentence = f"{opening}, and the data has {info.sample.available:,}: add more."
        return Advice(sentence, f"Audit a file with {needed:,} records or more, with --examples {needed}.")
    sentence = f"{opening}: {'run check with' if info.judged_again else 'use'} --examples {needed}."
    return Advice(sentence, f"Audit {needed:,} examples:", needed)


def _on_a_larger_sample(results: Results, result: Result, sentence: str) -> Advice | None:
    """An estimate from a few examples may lie near the threshold by chance."""
    most = min(results.info.sample.available, MOST_IN_ROUNDS)
    has_room = 2 * (_measured(results, result) or results.info.sample.audited) <= most
    return Advice(sentence, "A larger sample may move the estimate:", most) if has_room else None


def _measured(results: Results, result: Result) -> int:
    """A method that was not required at the time was measured on fewer examples than were audited."""
    return len(results.values(result.path, result.method))


def _enough(results: Results, wanting: list[Result]) -> float:
    """One fail decides the verdict; a pass needs every result."""
    leaning_bad = [
        each for each in wanting if ((each.value or 0) < (each.threshold or 0)) == each.definition.higher_is_better
    ]
    sizes = [examples_to_decide(result, _measured(results, result)) or inf for result in leaning_bad or wanting]
    return min(sizes) if leaning_bad else max(sizes)
