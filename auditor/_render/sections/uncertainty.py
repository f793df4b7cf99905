"""What a report says of the model's own doubts, and of the doubt in its heatmaps."""

from collections.abc import Iterator, Mapping
from typing import Literal

from auditor._config.definitions import MODEL
from auditor._render.needed import needed
from auditor._render.sections.blocks import Curve, Curves, Row, Scale, Section, Table
from auditor._render.sections.phrases import estimate, measured
from auditor._render.views import view_of
from auditor._results.curves import Point, curves
from auditor._results.results import Results
from auditor._results.summary import Result
from auditor._util.wording import listed

_PERCENTS = (10, 20, 30)  # of the cases, that are abstained on
_ENDINGS = {"spread": "", "margin": "_by_margin"}  # of the measures' names, for each rule of abstaining
_ROLES: dict[str, Literal["first", "second"]] = {"spread": "first", "margin": "second"}
_CALIBRATION = {"ece": "calibration error", "brier": "squared error", "auroc": "tells the classes apart"}
_COUNTED = {"error_rate": "errors", "false_negatives": "false negatives"}
_AGAINST_COVERAGE = {
    "error_rate": ("Errors against coverage", "Wrong, of those answered"),
    "false_negatives": ("False negatives against coverage", "Missed, of all positives"),
    "recall": ("Recall against coverage", "Found, of positives answered"),
}


def uncertainty_section(results: Results) -> Section | None:
    calibration = measured(results, "calibration").get(MODEL, {})
    counts = {measure: counts_left(results, measure) for measure in _COUNTED}
    tables, key = [_calibration(calibration)] if calibration else [], ""
    if counts["error_rate"]:
        tables.append(_abstention(counts))
        spread = "Spread: of the probability over the samples. " if "spread" in counts["error_rate"] else ""
        key = f"{spread}Margin: how near it is to even odds."
    paragraphs = [*_abstaining(results, counts["false_negatives"]), *view_of(results.info).certainty(results)]
    if not (tables or paragraphs):
        return None
    charts = {"": [*_reliability(results, calibration.get("ece")), *_against_coverage(results)]}
    title = "Does the model know when it does not know?"
    return Section(title, tables=tables, key=key, paragraphs=paragraphs, charts=charts)


def counts_left(results: Results, measure: str) -> dict[str, list[int]]:
    """By rule: the errors, or false negatives, with no abstaining and then at each share."""
    own = measured(results, "abstention").get(MODEL, {})
    names = {rule: [measure, *(f"{measure}_at_{each}{end}" for each in _PERCENTS)] for rule, end in _ENDINGS.items()}
    return {rule: [_count(own[name]) for name in each] for rule, each in names.items() if own.keys() >= set(each)}


def _count(share: Result | None) -> int:
    return round(share.value * share.n) if share and share.value else 0


def _calibration(own: Mapping[str, Result]) -> Table:
    named = {f"{_CALIBRATION.get(name, result.definition.title)} ({name})": result for name, result in own.items()}
    rows = [
        Row((name, estimate(each, 3), f"{each.n:,} records")) for name, each in named.items() if each.low is not None
    ]
    remarks = [Row((name, each.reason or "-")) for name, each in named.items() if each.low is None]
    return Table((), rows, numbers=(2,), remarks=remarks)


def _abstention(counts: Mapping[str, Mapping[str, list[int]]]) -> Table:
    rows = [
        Row((f"{what}, by {rule}", *(f"{count:,}" for count in left)))
        for measure, what in _COUNTED.items()
        for rule, left in counts[measure].items()
    ]
    headings = ("abstaining on", *(f"{percent}%" for percent in (0, *_PERCENTS)))
    return Table(headings, rows, numbers=range(1, len(headings)))


def _abstaining(results: Results, false_negatives: Mapping[str, list[int]]) -> list[str]:
    if not false_negatives:
        return []
    rule, (missed, *left) = next(iter(false_negatives.items()))
    own = measured(results, "abstention")[MODEL]
    positives, name = own["false_negatives"].n, needed(results.info.abstention, "abstention").positive
    opening = f"The model misses {missed:,} of the {positives:,} cases of '{needed(name, 'positive')}'."
    if not missed:
        return [opening]
    found = [f"{_count(own.get(f'recall_at_{percent}{_ENDINGS[rule]}')):,}" for percent in _PERCENTS]
    kept = f", and {listed(found)} of the {positives - missed:,} that it finds" if missed < positives else ""
    return [
        f"{opening} Abstaining by {rule} on {listed([f'{percent}%' for percent in _PERCENTS])} of all cases leaves "
        f"{listed([f'{count:,}' for count in left])} of those false negatives{kept}."
    ]


def _points(results: Results, check: str, name: str) -> list[Point]:
    return sorted(point for points in curves(results, check, MODEL, name).values() for point in points)


def _reliability(results: Results, error: Result | None) -> Iterator[Curves]:
    if error and (points := _points(results, "calibration", "reliability")):
        labels, sizes = results.info.model.labels, [size for _, size in _points(results, "calibration", "records")]
        of = f"'{labels[1][:24]}'" if len(labels) == 2 else "the predicted class"
        yield Curves(
            f"Reliability diagram (ECE {error.value:.3f})",
            [Curve("observed", points, "first", True, sizes), Curve("perfect", [(0, 0), (1, 1)], "yardstick")],
            Scale(0, 1, f"Stated probability of {of}"),
            Scale(0, 1, "How often it was so"),
        )


def _against_coverage(results: Results) -> Iterator[Curves]:
    for measure, (title, label) in _AGAINST_COVERAGE.items():
        drawn = [
            Curve(f"abstaining by {rule}", [(100 * x, 100 * y) for x, y in points], _ROLES[rule])
            for rule, ending in _ENDINGS.items()
            if (points := _points(results, "abstention", measure + ending))
        ]
        if drawn:
            up = Scale.around([y for curve in drawn for _, y in curve.points], label, "%", least_span=1)
            yield Curves(title, drawn, Scale(0, 100, "Cases answered", "%"), up)
