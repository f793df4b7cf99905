"""The report for a pull request comment: the answer and what gates, with the rest folded away."""

import re
from collections.abc import Iterable, Sequence

from auditor._render.interim import CONTROL
from auditor._render.facts import audited_facts, limits
from auditor._render.findings import headline, method_verdicts
from auditor._render.plain_text import inert
from auditor._render.provenance import provenance
from auditor._render.rows import NamedReports, estimate, path_of, required_rows, rule
from auditor._report.report import Report
from auditor._render.interim import by_gain

_LONGEST_COMMENT = 65_000  # GitHub refuses one of over 65,536 characters
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
# GitHub and GitLab turn these into mentions, references, links and emoji even when they are escaped.
_LINKED = re.compile(r"[@#!%:](?=[^\s\d])|[@#!](?=\d)|(?<=www)\.", re.IGNORECASE)
_GRAVEST_FIRST = ("error", "fail", "inconclusive", "pass")


def render_markdown(reports: Report | NamedReports) -> str:
    return "\n\n".join(_one(reports) if isinstance(reports, Report) else _several(reports)) + "\n"


def _one(report: Report) -> list[str]:
    said = headline(report)
    blocks = [f"### {said.verdict.upper()}: {_text(said.answer)}"]
    blocks += [f"> **Warning:** {_text(warning)}" for warning in said.warnings]
    blocks += [_text(reason) for reason in said.reasons]
    gates = [
        (row["method"], path_of(row), estimate(row), rule(row), str(row["n"]), _verdict(row["verdict"]))
        for row in required_rows(report)
    ]
    blocks += [
        _table(("Method", "Measure", "Mean and 95% interval", "Rule", "n", "Verdict"), gates),
        _text(said.passed),
    ]
    if said.next_step and said.command:
        blocks += [_text(said.next_step), _code(" ".join(said.command))]
    if methods := _methods(report):
        heading = ("Method", "Wins on hiding", "Wins on keeping", "Gain", "Verdict")
        blocks.append(_folded("Every method (chance is 0.50)", _table(heading, methods)))
    facts = [*audited_facts(report), *provenance(report), *(("Note", note) for note in limits(report))]
    return [*blocks, _folded("What was audited", _facts(facts))]


def _methods(report: Report) -> list[tuple[str, ...]]:
    summary, verdicts = report.summary.to_pylist(), method_verdicts(report) | {CONTROL: "(control)"}
    rows = {(row["method"], row["measure"]): row for row in summary if row["check"] == "erasure" and row["n"]}
    return [
        (
            method,
            *(estimate(rows.get((method, name))) for name in ("win_hiding", "win_keeping", "gain")),
            verdicts[method],
        )
        for method in [*by_gain(summary), CONTROL]
        if (method, "gain") in rows
    ]


def _several(reports: NamedReports) -> list[str]:
    """Facts that all the reports share are given once."""
    entries: list[tuple[str, str, str, list[tuple[str, str]]]] = []
    for name, report in reports:
        if isinstance(report, str):
            entries.append((name, "error", report, []))
        else:
            figures = "; ".join(f"{row['method']} {row['measure']} {estimate(row)}" for row in required_rows(report))
            said = headline(report)
            doubts = [("Reason", reason) for reason in said.reasons if report.verdict == "inconclusive"]
            doubts += [("Warning", warning) for warning in said.warnings]
            entries.append((name, report.verdict, figures, [*doubts, *audited_facts(report), *provenance(report)]))
    verdicts = [verdict for _, verdict, _, _ in entries]
    counts = {verdict: verdicts.count(verdict) for verdict in _GRAVEST_FIRST if verdict in verdicts}
    audited = [facts for *_, facts in entries if facts]
    shared = [fact for fact in audited[0] if all(fact in facts for facts in audited)] if audited else []
    opening = [f"### Checkpoints: {', '.join(f'{count} {verdict}' for verdict, count in counts.items())}"]
    opening += [f"> **{label}:** {_text(fact)}" for label, fact in shared if label in ("Warning", "Reason")]

    def blocks(shown: Sequence[int]) -> list[str]:
        rows, own = [], []
        for name, verdict, figures, facts in (entries[number] for number in sorted(shown)):
            mine = [fact for fact in facts if fact not in shared]
            doubts = [f"{label}: {fact}" for label, fact in mine if label in ("Warning", "Reason")]
            rows.append((name, _verdict(verdict), ". ".join([figures, *doubts])))
            own += [f"**{_text(name)}**\n\n{_facts(mine)}"] if mine else []
        left_out = len(entries) - len(shown)
        return [
            *opening,
            _table(("Checkpoint", "Verdict", "What gates, with 95% intervals"), rows),
            *([f"{left_out} more do not fit in a comment; summary.parquet has them all."] if left_out else []),
            _folded("What was audited", "\n\n".join([_facts(shared), *own])),
        ]

    shown = sorted(range(len(entries)), key=lambda number: _GRAVEST_FIRST.index(verdicts[number]))
    while shown and len("\n\n".join(blocks(shown))) > _LONGEST_COMMENT:
        shown = shown[: len(shown) * 9 // 10]
    return blocks(shown)


def _verdict(verdict: str) -> str:
    return verdict if verdict == "pass" else verdict.upper()


def _table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _facts(facts: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"- **{label}:** {_text(fact)}" for label, fact in facts)


def _folded(title: str, content: str) -> str:
    return f"<details>\n<summary>{title}</summary>\n\n{content}\n\n</details>"


def _code(command: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
    return f"{fence}sh\n{inert(command)}\n{fence}"


def _text(text: str) -> str:
    """One line that renders as itself. A zero-width space is what stops a mention or a link."""
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(inert(text).split()))
    return _LINKED.sub(r"\g<0>&#8203;", escaped)
