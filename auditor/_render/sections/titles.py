"""What measures and methods are called where a reader meets them."""

from collections import Counter
from collections.abc import Iterable

from auditor._config.definitions import Measure
from auditor._render.sections.phrases import HIDING, KEEPING, MOVED, SHOWN
from auditor._results.results import Results
from auditor._results.summary import Result

_HEADINGS = {HIDING: "hide", KEEPING: "keep", SHOWN: "cause", MOVED: "shuffle", "erasure.stands_out": "above"}
_LONGEST_HEADING = 8
_METHODS = {
    "loo": "hides each {unit} in turn",
    "shap": "hides many sets of {units}",
    "keep-one": "keeps each {unit} alone",
    "rollout": "follows attention through the layers",
    "fitted": "was learnt by auditor fit",
    "context-cite": "fits a line to random hidings",
    "rarity": "marks rare {units}",
}


def title_of(results: Results, measure: Measure) -> str:
    return results.info.terms.nouns.fill(measure.title) or measure.path


def title(results: Results, result: Result) -> str:
    """The row of a worst slice is called after the measure that it holds."""
    if sliced := in_slice(results, result):
        return f"{title_of(results, sliced[1])}, for {sliced[0]}"
    return title_of(results, result.definition)


def in_slice(results: Results, worst: Result) -> tuple[str, Measure] | None:
    """The slice and the measure that a method's row of the check `slices` stands for."""
    if worst.check != "slices" or results.slices is None:
        return None
    for row in results.slices.to_pylist():
        if all(row[column] == getattr(worst, column) for column in ("method", "value", "n", "reason")):
            return row["slice"], results.definitions.measure(f"{row['check']}.{row['measure']}")
    return None


def headings(measures: Iterable[Measure], taken: Iterable[str] = ()) -> dict[str, str]:
    """A word for each one's column, by path, that no other column has. A legend gives the titles."""
    uses, found = Counter(taken), {}
    for measure in measures:
        word = _HEADINGS.get(measure.path) or (measure.name.split("_")[0] or measure.name)[:_LONGEST_HEADING]
        word = f"{word}+/-" if measure.paired else word
        uses[word] += 1
        found[measure.path] = word if uses[word] == 1 else f"{word}{uses[word]}"
    return found


def glossary(results: Results, methods: Iterable[str]) -> str:
    """A sentence on the built-in methods whose names do not say what they do."""
    own = (name for name in methods if name in _METHODS and not results.definitions.method(name).supplied)
    said = "; ".join(f"{name} {_METHODS[name]}" for name in own)
    return results.info.terms.nouns.fill(f"{said}.") if said else ""
