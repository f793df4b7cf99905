"""Every result with its meaning, check by check. This is all that a check needs in order to be shown."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from auditor._render.sections.blocks import Row, Section, Table, verdict_cell
from auditor._render.sections.phrases import (
    HIDING,
    KEEPING,
    OF_ATTENTION,
    SHOWN,
    estimate,
    is_generic,
    question,
    rule,
)
from auditor._render.sections.titles import title
from auditor._results.judge import STRADDLES
from auditor._results.results import Results
from auditor._results.summary import Result
from auditor._util.wording import listed


@dataclass(frozen=True)
class Described:
    result: Result
    meaning: str
    rule: str
    bounds: tuple[float, float] | None

    @property
    def name(self) -> str:
        """Its title, with the path that a policy knows it by."""
        return f"{self.meaning} ({self.result.path})" if self.meaning else self.result.path


@dataclass(frozen=True)
class CheckResults:
    name: str
    question: str
    is_generic: bool
    rows: list[Described]
    skipped: dict[str, str | None]  # why, by method


def described(results: Results) -> list[Described]:
    info = results.info
    return [
        Described(
            result,
            title(results, result) if result.definition.title else "",
            rule(result),
            None if result.definition.in_output_units and info.design.score_output else result.definition.bounds,
        )
        for result in results.judged
    ]


def by_check(results: Results, rows: Sequence[Described]) -> list[CheckResults]:
    grouped: dict[str, list[Described]] = defaultdict(list)
    for row in rows:
        grouped[row.result.check].append(row)
    return [
        CheckResults(
            check,
            question(results, check),
            is_generic(check),
            [row for row in own if row.result.verdict != "skipped"],
            {row.result.method: row.result.reason for row in own if row.result.verdict == "skipped"},
        )
        for check, own in grouped.items()
    ]


def generic_section(check: CheckResults) -> Section:
    by_measure: dict[str, list[Described]] = defaultdict(list)
    unsaid: dict[tuple[str, str | None], list[str]] = defaultdict(list)  # what the figures do not tell
    for row in check.rows:
        result = row.result
        by_measure[result.path].append(row)
        if result.reason and result.verdict in ("info", "inconclusive") and not result.is_due_to(STRADDLES):
            unsaid[row.meaning or result.path, result.reason].append(result.method)
    for method, why in check.skipped.items():
        unsaid["Skipped", why].append(method)
    return Section(
        check.question or check.name,
        tables=[_of_one_measure(rows) for rows in by_measure.values()],
        paragraphs=[f"{what} for {listed(methods)}: {why}." for (what, why), methods in unsaid.items()],
    )


def _of_one_measure(rows: Sequence[Described]) -> Table:
    first = rows[0]
    name = first.name
    return Table(
        ("method", "mean", "n", "verdict" if first.rule else ""),
        [figure_row(row.result) for row in rows],
        numbers=(2,),
        caption=f"{name}; a pass is {first.rule}." if first.rule else f"{name}; it has no threshold.",
    )


def figure_row(result: Result) -> Row:
    return Row((result.method, estimate(result), str(result.n), verdict_cell(result.verdict)), result.required)


def gating_table(rows: Sequence[Described]) -> Table:
    return Table(
        ("Method", "Measure", "Mean and 95% interval", "Rule", "n", "Verdict"),
        [
            Row((each.method, row.name, estimate(each), rule(each), str(each.n), verdict_cell(each.verdict)))
            for row in rows
            for each in [row.result]
        ],
    )


def further_rules(results: Results) -> Section | None:
    """What the policy gates on that the other sections give no verdict for."""
    remarks = [
        Row(
            (
                f"{each.method}:",
                f"{title(results, each)} ({each.path}) is {estimate(each)};",
                f"{rule(each)}: {each.verdict}",
            ),
            required=True,
        )
        for each in results.judged.required
        if each.n
        and not (
            is_generic(each.check)
            or each.check in OF_ATTENTION
            or each.check in ("regression", "slices")
            or each.path in (HIDING, KEEPING, SHOWN)
        )
    ]
    tables = [Table((), (), remarks=remarks)]
    return Section("Does it meet the policy's further thresholds?", tables=tables) if remarks else None
