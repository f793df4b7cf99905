"""The checks of a method's heatmaps that take one small table each: stability, regression and plausibility."""

from collections.abc import Mapping, Sequence

from auditor._render.needed import needed
from auditor._render.sections.blocks import Row, Section, Table, Toned
from auditor._render.sections.measures import figure_row
from auditor._render.sections.phrases import CHANGE, estimate, measured
from auditor._results.results import Results
from auditor._results.summary import Result


def stability_section(results: Results) -> Section | None:
    if not (by_method := measured(results, "stability")):
        return None
    samples = needed(results.info.used.samples, "samples")
    table = _side_by_side(by_method, ("correlation", "tau"))
    return Section(f"Do the heatmaps repeat under {samples:,} fresh samples?", tables=[table])


def plausibility_section(results: Results) -> Section | None:
    if not (by_method := measured(results, "plausibility")):
        return None
    table = _side_by_side(by_method, ("auprc", "token_f1"))
    return Section("Do they match the rationales? (Plausibility, not faithfulness)", tables=[table])


def regression_section(results: Results) -> Section | None:
    taken = [result for result in results.judged if result.path == CHANGE and result.n]
    if not (shown := [result for result in taken if result.required or result.verdict == "fail"] or taken):
        return None
    table = Table(("method", "change in win rate", "n", "verdict"), list(map(figure_row, shown)), numbers=(2,))
    threshold = shown[0].threshold
    key = "" if threshold is None else f"It fails only if the whole interval is below {threshold:.2f}."
    return Section("Is it worse than the baseline, on the same examples?", tables=[table], key=key)


def _side_by_side(by_method: Mapping[str, Mapping[str, Result]], measures: Sequence[str]) -> Table:
    rows = []
    for method, own in by_method.items():
        figures = [estimate(own.get(measure)) for measure in measures]
        mark = [Toned("unstable", "warning")] if any(map(_is_under_floor, own.values())) else []
        rows.append(Row((method, *figures, str(min(result.n for result in own.values())), *mark)))
    return Table(("method", *measures, "n"), rows, numbers=(len(measures) + 1,))


def _is_under_floor(result: Result) -> bool:
    floor = result.definition.floor
    return floor is not None and result.value is not None and result.value < floor
