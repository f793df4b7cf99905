"""A batch's measures side by side: as a table with a line for each checkpoint, and as charts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from auditor._config.definitions import LOWEST, MODEL
from auditor._render.sections.blocks import Cell, Intervals, Row, Scale, Section, Table, verdict_cell
from auditor._render.sections.checkpoints import Audited, Checkpoint
from auditor._render.sections.measures import Described
from auditor._render.sections.phrases import CHANGE, HIDING, KEEPING, MOVED, SHOWN, mean, name_of
from auditor._results.changes import by_method
from auditor._results.summary import GAIN

_MARKS = {"fail": "x", "inconclusive": "?"}
_KEY = "A figure with x fails, and one with ? is inconclusive. best: the passing method with the most gain"
_HEADINGS = {HIDING: "hide", KEEPING: "keep", CHANGE: "change", LOWEST: "slice"} | {
    "regression.gain_change": "gain",
    "regression.reacts_change": "react",
}
_CHARTED = (HIDING, KEEPING, SHOWN, MOVED, GAIN, "agreement.tau_gradient", "agreement.tau_loo", "adversarial.jsd")


def table_section(checkpoints: Sequence[Checkpoint], names: Mapping[str, str]) -> Section:
    rows = {gate: row for each in checkpoints if isinstance(each, Audited) for gate, row in each.compared.items()}
    measures = {gate[0]: rows[gate] for gate in by_method(list(rows))}
    methods = list(dict.fromkeys(method for _, method in rows if method != MODEL)) or [MODEL]
    headings = _headings(measures)
    lines = []
    for each in checkpoints:
        opening: list[Cell] = [names[each.name], verdict_cell(each.verdict)]
        if not isinstance(each, Audited):
            lines.append(Row(opening))
            continue
        figures = {method: [_figure(each, path, method) for path in measures] for method in methods}
        own = figures.pop(methods[0]) if len(methods) == 1 else [""] * len(measures)
        accuracy = "-" if each.accuracy is None else f"{each.accuracy:.0%}"
        lines.append(Row((*opening, accuracy, *own, each.overview.headline.recommended.chosen or "none")))
        lines += [Row((f"  {method}", "", "", *cells)) for method, cells in figures.items()]
    meanings = "; ".join(
        f"{headings[path]}: {path}, {row.rule if row.result.required else 'which does not gate'}"
        for path, row in measures.items()
    )
    budgets = (each.overview.headline.recommended.budget for each in checkpoints if isinstance(each, Audited))
    within = ", within the budget" if any(budgets) else ""
    table = Table(("checkpoint", "verdict", "acc", *headings.values(), "best"), lines)
    return Section("", tables=[table], key=f"{meanings}. {_KEY}{within}." if measures else "")


def _headings(measures: Mapping[str, Described]) -> dict[str, str]:
    """The shortest name that no other column has."""
    short = {path: _HEADINGS.get(path, row.result.measure) for path, row in measures.items()}
    uses = Counter(["checkpoint", "verdict", "acc", "best", *short.values()])
    return {path: name if uses[name] == 1 else path for path, name in short.items()}


def _figure(checkpoint: Audited, path: str, method: str) -> str:
    row = checkpoint.compared.get((path, method)) or checkpoint.compared.get((path, MODEL))
    return "-" if row is None or row.result.value is None else mean(row.result) + _MARKS.get(row.result.verdict, "")


def charts_by_method(checkpoints: Sequence[Checkpoint], names: Mapping[str, str]) -> dict[str, list[Intervals]]:
    taken = [
        {(row.result.path, row.result.method): row for row in each.overview.rows if row.result.n}
        if isinstance(each, Audited)
        else {}
        for each in checkpoints
    ]
    compared = [gate for each in checkpoints if isinstance(each, Audited) for gate in each.compared]
    labels = _without_shared_ending([names[each.name] for each in checkpoints])
    found: dict[str, list[Intervals]] = {}
    for method in dict.fromkeys(method for gates in (compared, *taken) for _, method in gates):
        for path in dict.fromkeys([*_CHARTED, *(path for path, _ in compared)]):
            rows = [own.get((path, method)) for own in taken]
            if present := [row for row in rows if row]:
                lines = [(label, row.result if row else None) for label, row in zip(labels, rows, strict=True)]
                chart = Intervals(f"{method}: {name_of(present[0].result)}", lines, _scale(present))
                found.setdefault(method, []).append(chart)
    return found


def _scale(rows: Sequence[Described]) -> Scale:
    measure, label = rows[0].result.definition, rows[0].meaning or rows[0].result.path
    if measure.bounds and not measure.in_output_units:
        return Scale(*measure.bounds, label)
    figures = [(row.result.value, row.result.low, row.result.high, row.result.threshold) for row in rows]
    return Scale.around([figure for own in figures for figure in own if figure is not None], label)


def _without_shared_ending(names: Sequence[str]) -> list[str]:
    """A chart has room only for the end of a name, so that must be what tells it from the others."""
    paths = [PurePath(name).parts for name in names]
    while paths and all(len(parts) > 1 and parts[-1] == paths[0][-1] for parts in paths):
        paths = [parts[:-1] for parts in paths]
    return ["/".join(parts) for parts in paths]
