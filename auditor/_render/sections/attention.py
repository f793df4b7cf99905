"""The tests of the attention weights: their means, and their spread over the examples."""

from collections.abc import Iterator, Mapping, Sequence
from math import log

from auditor._render.sections.blocks import Histogram, Row, Scale, Section, Table, Toned, verdict_cell
from auditor._render.sections.phrases import MOVED, OF_ATTENTION, estimate, mean
from auditor._render.sections.titles import title
from auditor._results.methods import defined_values
from auditor._results.results import Results
from auditor._results.summary import Result

_JSD, _SEARCHED = "adversarial.jsd", "adversarial.searched"
_SHUFFLED, _FLATTENED = "permutation.tvd", "permutation.uniform_tvd"
_SHOWN = (
    *(MOVED, _SHUFFLED, _FLATTENED),
    *("agreement.tau_gradient", "agreement.tau_loo", "agreement.tau_gradient_loo", _JSD),
)
_SMALL = (_SHUFFLED, _FLATTENED, "adversarial.tvd")
_TAUS = {
    "agreement.tau_gradient": "gradients",
    "agreement.tau_loo": "leave-one-out",
    "agreement.tau_gradient_loo": "one with the other",
}


def attention_section(results: Results) -> Section | None:
    taken = [result for result in results.judged if result.check in OF_ATTENTION and result.verdict != "skipped"]
    shown = [result for result in taken if result.path in _SHOWN or result.threshold is not None]
    if not shown:
        return None
    rows: list[Row] = []
    for method in dict.fromkeys(result.method for result in shown):
        rows += [Row([Toned(method, "faint")])] if rows else []
        rows += [_row(results, result) for result in shown if result.method == method]
    is_score = results.info.design.score_output
    key = (
        "A change is that of the score, in units of its spread."
        if is_score
        else "A change is the probability that moves."
    )
    if any(result.check == "agreement" for result in shown):
        key += " Ranking alike is Kendall's tau: 1 is the same order, and 0 is chance."
    if any(result.path == _JSD for result in shown):
        key += " The distance runs from 0 (no other heatmap will do) to 0.69 (an opposite one will)."
        if any(result.path == _SEARCHED and result.value for result in taken):
            key += " It comes from a search, so the true value may be higher."
    table = Table((shown[0].method, " mean", "n", "verdict"), rows, numbers=(2,))
    return Section("Do the attention weights drive the prediction?", tables=[table], key=key)


def _row(results: Results, result: Result) -> Row:
    name = f" {title(results, result)}"
    figure = mean(result, 3) if result.path in _SMALL else estimate(result)
    aligned = figure if figure.startswith("-0") else f" {figure}"
    return Row((name, aligned, str(result.n), verdict_cell(result.verdict)), result.required)


def spread_section(results: Results, methods: Sequence[str]) -> Section | None:
    charts = {method: own for method in methods if (own := list(_histograms(results, method)))}
    meaning = "If the weights were the model's reasons, shuffling them would change the output."
    return (
        Section("The tests of attention, example by example", paragraphs=[meaning], charts=charts) if charts else None
    )


def _histograms(results: Results, method: str) -> Iterator[Histogram]:
    def samples(names: Mapping[str, str]) -> dict[str, list[float]]:
        found = {name: list(defined_values(results, path, method).values()) for path, name in names.items()}
        return {name: values for name, values in found.items() if values}

    if taus := samples(_TAUS):
        asked = f"Does it rank {results.info.terms.nouns.units} as others do?"
        yield Histogram(asked, taus, Scale(-1, 1, "Likeness of the orders (Kendall's tau)"))
    if changes := samples({_SHUFFLED: "shuffled", _FLATTENED: "flattened"}):
        across = Scale.around([max(values) for values in changes.values()], "Change in the output", least_span=0.1)
        yield Histogram("Do other weights change the output?", changes, across)
    is_bound = any(results.values(_SEARCHED, method).values())
    if distances := samples({_JSD: "furthest found (a lower bound)" if is_bound else "furthest possible"}):
        across = Scale(0, log(2), "Distance (0.69 is an opposite heatmap)")
        yield Histogram("Would another heatmap do as well?", distances, across)
