"""Every method side by side, on the measures that gate by default."""

from collections.abc import Mapping
from dataclasses import dataclass

from auditor._render.sections.blocks import Cell, Fact, Row, Section, Table
from auditor._render.sections.measures import Described
from auditor._render.sections.phrases import (
    CHANCE,
    HIDING,
    KEEPING,
    MARKS,
    MOVED,
    SHOWN,
    estimate,
    marked,
    mean,
    needs,
    question,
)
from auditor._render.sections.titles import headings, title_of
from auditor._results.results import Results
from auditor._results.summary import GAIN, Result, Verdict

_COLUMNS = {
    HIDING: "Wins on hiding",
    KEEPING: "Wins on keeping",
    SHOWN: "Shows the cause",
    MOVED: "Acts through its weights",
}
_CONTROL = "control"


@dataclass(frozen=True)
class MethodLine:
    method: str
    required: bool
    verdict: str  # that it would get if it were required, or "control"
    figures: dict[str, Described]  # by path
    gain: Result | None

    @property
    def skipped(self) -> str | None:
        return self.gain.reason if self.gain and self.gain.verdict == "skipped" else None

    @property
    def wins(self) -> list[Result | None]:
        return [self.result(HIDING), self.result(KEEPING)]

    def result(self, path: str) -> Result | None:
        return self.figures[path].result if path in self.figures else None

    @property
    def is_control(self) -> bool:
        return self.verdict == _CONTROL

    @property
    def outcome(self) -> str:
        return f"({_CONTROL})" if self.verdict == _CONTROL else self.verdict


@dataclass(frozen=True)
class Comparison:
    columns: dict[str, str]  # the heading of each measure that was taken, by its path
    lines: list[MethodLine]  # best first, and the controls last

    @property
    def measured(self) -> list[MethodLine]:
        return [line for line in self.lines if line.gain and line.gain.n]


def comparison(results: Results, rows: list[Described], verdicts: Mapping[str, Verdict]) -> Comparison:
    required, controls = results.info.policy.require, results.definitions.controls
    compared = [row for row in rows if row.result.path in _COLUMNS]
    ranked = dict.fromkeys([*(method for method in results.ranked_methods if method in verdicts), *verdicts])
    lines = [
        MethodLine(
            method,
            method in required,
            _CONTROL if method in controls and method not in required else verdicts[method],
            {row.result.path: row for row in compared if row.result.method == method},
            results.judged.get(GAIN, method),
        )
        for method in sorted(ranked, key=lambda method: method in controls)
    ]
    taken = {row.result.path for row in compared if row.result.n}
    return Comparison({path: heading for path, heading in _COLUMNS.items() if path in taken}, lines)


def tested_methods(results: Results) -> list[str]:
    """Best first, and then those that have no gain to be ranked by, as citations have none. No controls."""
    measured = {each.method for each in results.judged if each.n}
    unranked = (name for name in results.info.design.methods if not results.definitions.concerns("erasure", name))
    return [*results.ranked_methods, *(name for name in unranked if name in measured)]


def methods_section(results: Results, compared: Comparison) -> Section | None:
    """With intervals. A mark is that figure's own verdict, which need not be the method's."""
    if not compared.measured:
        return None

    def figure(line: MethodLine, result: Result | None) -> str:
        return estimate(result) if line.is_control else marked(result, with_interval=True)

    def cells(line: MethodLine) -> tuple[Cell, ...]:
        reacting = str(line.wins[0].n if line.wins[0] else 0)
        return line.method, *(figure(line, win) for win in line.wins), mean(line.gain), reacting

    measures = [results.definitions.measures[path] for path in (HIDING, KEEPING, GAIN)]
    named = headings(measures)
    tables = [
        Table(
            ("method", *named.values(), "n"),
            [Row(cells(line), line.required) for line in compared.measured],
            numbers=(3, 4),
            remarks=[
                Row((line.method, f"skipped: {line.gain.reason}"), line.required)
                for line in compared.lines
                if line.gain and not line.gain.n
            ],
        )
    ]
    if shown := [line for line in compared.measured if SHOWN in line.figures and line.figures[SHOWN].result.n]:
        measures.insert(2, results.definitions.measures[SHOWN])
        named = headings(measures)
        rows = [Row((line.method, figure(line, line.result(SHOWN))), line.required) for line in shown]
        tables.append(Table(("method", named[SHOWN]), rows))
    rules = {
        measure.path: f" ({needs(result)})"
        for measure in measures
        if (result := compared.measured[0].result(measure.path)) and result.threshold is not None
    }
    return Section(
        question(results, "erasure"),
        tables=tables,
        legend=[Fact(named[each.path], title_of(results, each) + rules.get(each.path, "")) for each in measures],
        key=(
            f"In brackets is the 95% interval, all of which must meet the need: {MARKS['fail']} fails, and "
            f"{MARKS['inconclusive']} is undecided. For hide and keep, chance is {CHANCE:.2f}. The gain ranks the "
            "methods. n is the examples counted."
        ),
    )
