"""How a result is put into words, and which results have words of their own."""

from math import floor, log10

from auditor._config.definitions import MODEL
from auditor._results.results import Results
from auditor._results.summary import Result

HIDING, KEEPING, MOVED = "erasure.win_hiding", "erasure.win_keeping", "permutation.moved"
SHOWN, REACTS = "erasure.shown", "erasure.reacts"
CHANGE = "regression.win_rate_change"
CHANCE = 0.5
MARKS = {"fail": "x", "inconclusive": "?", "skipped": "?"}
OF_ATTENTION = ("permutation", "agreement", "adversarial", "position")
_OF_WHOLE_DATA = ("stability", "ranking", "calibration", "abstention")
_WITH_OWN_WORDS = ("erasure", *OF_ATTENTION, "plausibility", "completeness", "regression", "slices", *_OF_WHOLE_DATA)
_MOST_DIGITS = 8


def is_generic(check: str) -> bool:
    """Whether all that can be said of it must come from its definition, as for a plug-in's."""
    return check not in _WITH_OWN_WORDS


def name_of(result: Result) -> str:
    """A generic check's measure may share its name with any other."""
    return result.path if is_generic(result.check) else result.measure


def digits_of(result: Result) -> int:
    """Two, or for a measure on a scale of its own, enough for two that are not zero."""
    size = max(abs(figure or 0) for figure in (result.value, result.low, result.high, result.threshold))
    return min(_MOST_DIGITS, max(2, 1 - floor(log10(size)))) if size and is_generic(result.check) else 2


def mean(result: Result | None, digits: int | None = None) -> str:
    return "-" if result is None or result.value is None else f"{result.value:.{digits or digits_of(result)}f}"


def estimate(result: Result | None, digits: int | None = None) -> str:
    """For a table. `digits` are those of the mean."""
    if result is None or result.value is None or result.low is None:
        return mean(result, digits)
    places = digits_of(result)
    return f"{mean(result, digits)} [{result.low:.{places}f},{result.high:.{places}f}]"


def with_range(result: Result) -> str:
    """For a sentence."""
    if result.low is None:
        return mean(result)
    places = digits_of(result)
    return f"{mean(result)} ({result.low:.{places}f} to {result.high:.{places}f})"


def rule(result: Result) -> str:
    """What it must show to pass."""
    higher = result.definition.higher_is_better
    if result.threshold is None:
        return ""
    if result.definition.paired:
        return f"an estimate of {'at least' if higher else 'at most'} {result.threshold:.3g}"
    return f"{'at least' if higher else 'at most'} {result.threshold:.3g}"


def needs(result: Result) -> str:
    """The rule in brief, with the digits of the figures beside it."""
    if result.threshold is None:
        return ""
    places = digits_of(result)
    return f"needs {'' if result.definition.higher_is_better else 'at most '}{result.threshold:.{places}f}"


def marked(result: Result | None, with_interval: bool = False) -> str:
    """The figure, and a mark if it does not pass."""
    return (estimate(result) if with_interval else mean(result)) + (MARKS.get(result.verdict, "") if result else "")


def finding(result: Result, title: str) -> str:
    """A sentence that stands alone."""
    figure = "has no figure" if result.value is None else f"is {estimate(result)} on {result.n:,} examples"
    reason = f" ({result.reason})" if result.reason else ""
    return f'For {named(result.method)}, "{title}" {figure}, and needs {rule(result)}: {result.verdict}{reason}.'


def named(method: str) -> str:
    return "the model" if method == MODEL else method


def is_proven_above(result: Result | None, level: float) -> bool:
    return result is not None and result.low is not None and result.low > level


def measured(results: Results, check: str) -> dict[str, dict[str, Result]]:
    """The check's results that have a figure, by method and measure."""
    found: dict[str, dict[str, Result]] = {}
    for result in results.judged.of(check):
        if result.n:
            found.setdefault(result.method, {})[result.measure] = result
    return found


def question(results: Results, check: str) -> str:
    return results.info.terms.nouns.fill(results.definitions.check(check).question)
