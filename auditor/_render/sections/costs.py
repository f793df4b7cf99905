"""What each method costs, beside how faithful it is."""

from auditor._render.sections.blocks import Row, Scale, Section, Table, Tradeoff, Tradeoffs
from auditor._render.sections.methods import Comparison
from auditor._render.sections.phrases import mean
from auditor._results.results import Results
from auditor._results.run import Cost
from auditor._util.wording import counted, listed


def costs_section(results: Results, compared: Comparison) -> Section | None:
    info = results.info
    if (costs := info.costs) is None or costs.prediction is None:
        return None
    lines = [line for line in compared.measured if line.method not in results.definitions.controls]
    priced = sorted((line for line in lines if line.method in costs.methods), key=lambda e: costs.passes(e.method))
    if not priced:
        return None
    rows = [Row(("plain prediction", *_figures(costs.prediction)))] + [
        Row(
            (line.method, *_figures(costs.methods[line.method]), mean(line.gain)),
            line.required,
        )
        for line in priced
    ]
    key = (
        f"For one input, with its prediction; means over {counted(costs.examples, 'example')}. A pass is the "
        f"model's work in one plain prediction. Times are from the audit's machine ({info.used.device}), and vary. "
        f"The gain is a method's advantage over random {info.terms.nouns.units}."
    )
    if unknown := [line.method for line in lines if line not in priced]:
        key += f" The cost of {listed(unknown)} is not known."
    points = [
        Tradeoff(line.method, costs.passes(line.method), line.gain, line.verdict)
        for line in priced
        if line.gain and line.gain.value is not None
    ]
    ends = [end for each in points for end in (each.gain.low, each.gain.value, each.gain.high) if end is not None]
    up = Scale.around(ends, f"Gain over random {info.terms.nouns.units}")
    return Section(
        "What does each method cost to ship?",
        tables=[Table(("method", "passes", "time", "gain"), rows, numbers=(1, 2, 3))],
        key=key,
        charts={"": [Tradeoffs("Faithfulness against cost", points, up, info.settings.budget)]} if points else {},
    )


def _figures(cost: Cost) -> tuple[str, str]:
    time = cost.milliseconds
    return f"{cost.passes:,g}", f"{time:,.{0 if time >= 10 else 1 if time >= 1 else 2 if time >= 0.1 else 3}f} ms"
