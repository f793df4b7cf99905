"""Every method side by side, on the measures that gate by default."""

from collections.abc import Mapping
from dataclasses import dataclass

from auditor._render.sections.blocks import Cell, Row, Section, Table, Toned, verdict_cell
from auditor._render.sections.measures import Described
from auditor._render.sections.phrases import CHANCE, HIDING, KEEPING, MOVED, SHOWN, estimate, is_generic, mean, question
from auditor._results.results import Results
from auditor._results.summary import GAIN, Result, Verdict
from auditor._util.wording import listed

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


def methods_section(results: Results, compared: Comparison) -> Section | None:
    if not compared.measured:
        return None

    def cells(line: MethodLine) -> tuple[Cell, ...]:
        reacting = str(line.wins[0].n if line.wins[0] else 0)
        return line.method, *map(estimate, line.wins), mean(line.gain), reacting, Toned(line.outcome, line.verdict)

    table = Table(
        ("method", _COLUMNS[HIDING].lower(), _COLUMNS[KEEPING].lower(), "gain", "n", "verdict"),
        [Row(cells(line), line.required) for line in compared.measured],
        numbers=(3, 4),
        remarks=[
            Row((line.method, f"skipped: {line.gain.reason}"), line.required)
            for line in compared.lines
            if line.gain and not line.gain.n
        ],
    )
    shown = [line for line in compared.measured if SHOWN in line.figures and line.figures[SHOWN].result.n]
    causes = Table(
        ("method", _COLUMNS[SHOWN].lower(), ""),
        [Row((line.method, *_judged(line, line.figures[SHOWN].result)), line.required) for line in shown],
        caption=results.info.terms.nouns.fill("Where hiding a few {units} overturns the prediction, they must show:"),
    )
    return Section(
        question(results, "erasure"),
        tables=[table, causes] if shown else [table],
        key=_key(results, compared.measured[0]),
    )


def _judged(line: MethodLine, result: Result) -> tuple[Cell, Cell]:
    return estimate(result), "" if line.verdict == _CONTROL else verdict_cell(result.verdict)


def methods_in_brief(compared: Comparison) -> Section | None:
    """For a format that has given what gates already."""
    paths = [path for path in (HIDING, KEEPING, SHOWN) if path in compared.columns or path != SHOWN]
    headings = ("Method", *(_COLUMNS[path] for path in paths), "Gain", "Verdict")
    rows = [
        Row((line.method, *(estimate(line.result(path)) for path in paths), estimate(line.gain), line.outcome))
        for line in compared.measured
    ]
    return Section(f"Every method (chance is {CHANCE:.2f})", tables=[Table(headings, rows)]) if rows else None


def _key(results: Results, line: MethodLine) -> str:
    checks, definitions = results.info.policy.checks, results.definitions
    thresholds = dict.fromkeys(win.threshold for win in line.wins if win and win.threshold is not None)
    needs = " and ".join(f"{threshold:.2f}" for threshold in thresholds)
    causes = f", and {shown.threshold:.2f} for the cause" if (shown := line.result(SHOWN)) and shown.threshold else ""
    opening = (
        f"A pass needs each whole interval at {needs} or more{causes}; a win's chance"
        if "erasure" in checks
        else "Chance"
    )
    key = f"* required. {opening} is {CHANCE:.2f}. n counts the examples that react to erasure."
    if "permutation" in checks:
        key += " Attention must also pass `moved`."
    if further := [check for check in checks if is_generic(check) and definitions.check(check).about != "model"]:
        key += f" The verdict also counts {listed(further)}."
    return key
