"""The checks of a method's heatmaps that take one small table each: stability, regression and plausibility."""

from collections.abc import Mapping, Sequence

from auditor._render.needed import needed
from auditor._render.sections.blocks import Fact, Row, Section, Table, Toned, verdict_cell
from auditor._render.sections.phrases import estimate, mean, measured, needs
from auditor._render.sections.titles import title, title_of
from auditor._results.results import Results
from auditor._results.summary import Result


def stability_section(results: Results) -> Section | None:
    if not (by_method := measured(results, "stability")):
        return None
    samples = needed(results.info.used.samples, "samples")
    asked = f"Do the heatmaps repeat under {samples:,} fresh samples?"
    return _side_by_side(results, asked, by_method, ("correlation", "tau"))


def plausibility_section(results: Results) -> Section | None:
    if not (by_method := measured(results, "plausibility")):
        return None
    asked = "Do they match the rationales? (Plausibility, not faithfulness)"
    return _side_by_side(results, asked, by_method, ("auprc", "token_f1"))


def regression_section(results: Results) -> Section | None:
    taken = [result for result in results.judged.of("regression") if result.n]
    if not (shown := [result for result in taken if result.required or result.verdict == "fail"] or taken):
        return None
    baseline, sample = needed(results.info.baseline, "baseline"), results.info.sample

    def row(change: Result) -> Row:
        name = change.measure.removesuffix("_change")
        then, now = (
            baseline.figures.get(change.method, {}).get(name),
            results.judged.get(f"erasure.{name}", change.method),
        )
        figures = "-" if then is None else f"{then:.2f}", mean(now), estimate(change), str(change.n)
        return Row(
            (f"{change.method}: {name.replace('_', ' ')}", *figures, verdict_cell(change.verdict)), change.required
        )

    rows = list(map(row, shown))
    if baseline.accuracy is not None or sample.accuracy is not None:
        rows.append(
            Row(
                ("accuracy", *("-" if each is None else f"{each:.2f}" for each in (baseline.accuracy, sample.accuracy)))
            )
        )
    changes = {each.measure.removesuffix("_change"): each for each in shown}
    key = " ".join(
        f"{name.replace('_', ' ')}: {title_of(results, results.definitions.measure(f'erasure.{name}'))}; "
        f"its change {needs(each)}."
        for name, each in changes.items()
    )
    key += " A pass needs the estimate to reach that, and a fail the whole interval below it."
    key += " Gain and reacts change by a share of the baseline's figure." * (len({each.path for each in shown}) > 1)
    table = Table(("measure", "baseline", "now", "change", "n", "verdict"), rows, numbers=(1, 2, 4))
    return Section("Is it worse than the baseline, on the same examples?", tables=[table], key=key)


def _side_by_side(
    results: Results, asked: str, by_method: Mapping[str, Mapping[str, Result]], measures: Sequence[str]
) -> Section:
    rows = []
    for method, own in by_method.items():
        figures = [estimate(own.get(measure)) for measure in measures]
        mark = [Toned("unstable", "warning")] if any(map(_is_under_floor, own.values())) else []
        rows.append(Row((method, *figures, str(min(result.n for result in own.values())), *mark)))
    titles = {name: title(results, own[name]) for own in by_method.values() for name in measures if name in own}
    table = Table(("method", *measures, "n"), rows, numbers=(len(measures) + 1,))
    return Section(asked, tables=[table], legend=[Fact(*each) for each in titles.items()])


def _is_under_floor(result: Result) -> bool:
    floor = result.definition.floor
    return floor is not None and result.value is not None and result.value < floor
