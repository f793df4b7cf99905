"""What each measure and method on a page means. It starts from the report's definitions, so a plug-in's are there."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from auditor._config.definitions import HIGHEST, LOWEST, MODEL, Definitions, Measure, MethodInfo
from auditor._render.formats.html.meanings import OF_CHECKS, OF_MEASURES, OF_METHODS
from auditor._render.sections.measures import Described
from auditor._util.nouns import Nouns


class Entry(NamedTuple):
    title: str
    name: str  # as options and files spell it
    paragraphs: list[str]


def glossary(rows: Iterable[Described], definitions: Definitions, nouns: Nouns) -> dict[str, Entry]:
    """By a measure's path, or a method's name."""
    entries: dict[str, Entry] = {}
    for row in rows:
        measure, method = row.result.definition, row.result.method
        if measure.path not in entries:
            said = (nouns.fill(paragraph) for paragraph in _of_measure(row, definitions) if paragraph)
            entries[measure.path] = Entry(nouns.fill(measure.title) or measure.path, measure.path, list(said))
        if method != MODEL and method not in entries:
            entries[method] = method_entry(definitions.method(method), nouns.units)
    return entries


def method_entry(method: MethodInfo, units: str) -> Entry:
    family, _, numbers = method.name.partition(":")
    title, how = ("", "") if method.supplied else OF_METHODS.get(family, ("", ""))
    if numbers and family == "attention":
        places = zip(("layer", "head"), numbers.split("."), strict=False)
        how = f"The attention weights of {', '.join(map(' '.join, places))}."
    traits = [
        "Its heatmaps were made elsewhere, and given to the audit." * method.supplied,
        "It is a control: it never looks at the model, so it shows what can be had for nothing." * method.control,
        "Its scores have a sign (±): for the prediction, or against." if method.signed else "Its scores have no sign.",
        "It hides {units} as the audit does, which flatters it." * method.hides_units,
    ]
    paragraphs = [text.replace("{units}", units) for text in (how, " ".join(filter(None, traits))) if text]
    return Entry(title or method.name, method.name, paragraphs)


def _of_measure(row: Described, definitions: Definitions) -> Iterator[str]:
    measure, check = row.result.definition, definitions.check(row.result.check)
    yield OF_MEASURES.get(measure.path) or OF_CHECKS.get(check.name, "")
    yield check.question and f"It helps to answer: {check.question}"
    yield " ".join([_kind_of_figure(measure, check.whole_data or check.derived), *_how_to_judge(row)])


def _kind_of_figure(measure: Measure, is_of_whole: bool) -> str:
    if is_of_whole:
        return "It is one figure for the data."
    among = " whose prediction clearly changes when {units} are hidden" * measure.needs_reaction
    return f"It is {'a share of' if measure.share else 'a mean over'} the examples{among}."


def _how_to_judge(row: Described) -> Iterator[str]:
    measure = row.result.definition
    if row.bounds:
        yield f"It runs from {row.bounds[0]:.2g} to {row.bounds[1]:.2g}."
    if measure.path in (LOWEST, HIGHEST):
        yield "It takes the threshold of the measure on which that group does worst."
    elif row.result.threshold is not None:
        what = "it" if measure.paired else "its whole 95% interval"
        side = "at least" if measure.higher_is_better else "at most"
        yield f"To pass, {what} must be {side} {row.result.threshold:.3g}."
    elif not measure.higher_is_better:
        yield "Lower is better."
    if measure.bar is not None:
        yield f"Unless the policy sets a threshold, a pass also needs the figure itself to reach {measure.bar:.3g}."
