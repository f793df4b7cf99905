"""One record's heatmap as evidence: that of a method which did not pass, above that of one which did."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from auditor._render.heatmaps import percents
from auditor._render.sections.phrases import HIDING, KEEPING, SHOWN
from auditor._render.sections.witnesses import Witness
from auditor._render.views import view_of
from auditor._results.attributions import Attributions
from auditor._results.methods import defined_values
from auditor._results.results import Results
from auditor._results.summary import Verdict
from auditor._results.win_rates import WIN_RATE

_LIT = 25  # percent of the largest score, from which the audit takes a unit as shown


@dataclass(frozen=True)
class DrawnUnit:
    name: str  # holds no cell of the data
    text: str | None
    segment: int
    is_taken_out: bool
    levels: Sequence[int]  # for each method, in percents of its largest score


@dataclass(frozen=True)
class Drawing:
    caption: str  # holds no cell of the data
    caption_with_text: str
    methods: Sequence[str]
    units: Sequence[DrawnUnit]
    in_line: bool  # the units are short, and read one after another
    against: str  # what a negative score means
    witness: Witness | None = None
    remark: str = ""


def drawing(heatmaps: Attributions, verdicts: Mapping[str, Verdict], witnesses: Sequence[Witness]) -> Drawing | None:
    """The first witness that has a heatmap; or, where a fail has none, the method's worst example."""
    results = heatmaps.results
    if results.info.design.standing_doubts(results.info.policy):
        return None
    passing = [method for method in results.ranked_methods if verdicts.get(method) == "pass"]
    sources = [heatmaps]
    # That table has the heatmaps of witnesses that were drawn to fill a slice.
    if (extras := results.further_tables.get("witness_attributions")) is not None:
        sources.append(Attributions(replace(results, attributions=extras)))
    for witness in witnesses:
        row, method = witness.figures["row"], witness.figures["method"]
        better = [other for other in passing if results.values(SHOWN, other).get(row)]
        target = witness.figures.get("target", 1)
        for source in sources if witness.spans else ():
            if source.scores(row, method, target=target) is not None:
                drawn = _drawn(source, row, method, better, witness.spans, witness.place, target)
                return replace(
                    drawn, caption_with_text=witness.in_brackets, witness=witness, remark=_if_lit(drawn, results)
                )
    for failed in results.judged.required:
        rates = defined_values(results, WIN_RATE, failed.method)
        if failed.verdict == "fail" and failed.path in (HIDING, KEEPING) and rates:
            row = min(rates, key=rates.__getitem__)
            caption = (
                f"Row {row} is the worst for {failed.method}: its top {results.info.terms.nouns.units} beat random "
                f"ones in {rates[row]:.0%} of the trials."
            )
            if heatmaps.scores(row, failed.method) is not None:
                return _drawn(heatmaps, row, failed.method, passing, (), caption)
    return None


def _if_lit(drawn: Drawing, results: Results) -> str:
    """A cause with a tall bar was missed because idle units have bars as tall."""
    has_two_ways = results.info.design.score_output and results.definitions.method(drawn.methods[0]).signed
    is_lit = any(unit.is_taken_out and unit.levels[0] > _LIT for unit in drawn.units)
    units = results.info.terms.nouns.units
    return f"{drawn.methods[0]} gives {units} that do nothing as much" if is_lit and not has_two_ways else ""


def _drawn(
    heatmaps: Attributions,
    row: int,
    method: str,
    better: Sequence[str],
    spans: Sequence[tuple[int, int, int]],
    caption: str,
    target: int = 1,
) -> Drawing:
    info, units = heatmaps.results.info, heatmaps.units(row)
    scores = {name: own for name in (method, *better) if (own := heatmaps.scores(row, name, target=target)) is not None}
    methods, view = list(scores)[:2], view_of(info)
    levels = np.stack([percents(scores[name]) for name in methods], axis=1).tolist()
    drawn = [
        DrawnUnit(
            *view.unit_names(number, unit),
            unit["segment"],
            (unit["segment"], unit["start"], unit["end"]) in spans,
            levels[number],
        )
        for number, unit in enumerate(units)
    ]
    against = "lowers the score" if info.design.score_output else "speaks against the prediction"
    return Drawing(caption, caption, methods, drawn, view.reads_in_line, against)
