"""A batch for a terminal or a program: a line for each checkpoint, and where faithfulness changed."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import pairwise

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from auditor._render.interim import MODEL
from auditor._render import series
from auditor._render.findings import listed
from auditor._render.one_line import one_line
from auditor._render.provenance import SHORT_HASH, hashes
from auditor._render.rows import NamedReports, rule
from auditor._render.series import Change, Line
from auditor._render.short_names import short_names
from auditor._render.wrapping import WIDTH, paragraph
from auditor._render.interim import Row

_STYLES = {"pass": "green", "fail": "red", "inconclusive": "yellow", "error": "red"}
_MARKS = {"fail": "x", "inconclusive": "?"}
_HEADINGS = {"win_hiding": "hide", "win_keeping": "keep"}
_SHARED_FACTS = ("Data", "Examples", "Policy", "Thresholds", "Baseline", "SHA-256", "Versions", "Date", "Rejudged")


def rendered(reports: NamedReports, saved_in: str | None = None) -> str:
    """With colour only if stdout is a terminal that wants it."""
    lines = series.lines_of(reports)
    short = map(one_line, short_names([line.name for line in lines]))
    names = dict(zip((line.name for line in lines), short, strict=True))
    sections = (
        _headline(lines, names),
        _table(lines, names),
        _changes(list(series.changes(lines)), lines, names),
        _grouped("Errors", {line.name: [line.reason] for line in lines if line.verdict == "error"}, names),
        _grouped("Warnings", {line.name: line.warnings for line in lines}, names),
        _facts(lines, names, saved_in),
    )
    blocks = [Text("\n").join(block) for section in sections if (block := list(section))]
    console = Console()
    with console.capture() as captured:
        console.print(Text("\n\n").join(blocks), soft_wrap=True, end="")
    return captured.get()


def as_json(reports: NamedReports) -> str:
    lines = []
    checkpoints: list[Row] = []
    for name, report in reports:
        lines.append(line := series.line_of(name, report))
        entry: Row = {"checkpoint": name, "verdict": line.verdict, "reason": line.reason, "warnings": line.warnings}
        entry |= {"accuracy": line.accuracy, "best_method": line.best}
        if isinstance(report, str):
            checkpoints.append(entry | {"summary": []})
        else:
            signed = {key: report.run[key] for key in ("sample", "policy", "time", "versions")}
            checkpoints.append(entry | signed | {"sha256": hashes(report), "summary": report.summary.to_pylist()})
    content = {
        "verdict": series.overall(lines),
        "warnings": [warning] if (warning := series.sample_warning(lines)) else [],
        "changes": [asdict(change) for change in series.changes(lines)],
        "checkpoints": checkpoints,
    }
    return json.dumps(content, indent=2, allow_nan=False)


def _headline(lines: Sequence[Line], names: Mapping[str, str]) -> Iterator[Text]:
    verdict, counts = series.overall(lines), Counter(line.verdict for line in lines)
    words = {"pass": "passed", "fail": "failed", "inconclusive": "inconclusive", "error": "could not be audited"}
    tally = listed([f"{counts[kind]} {word}" for kind, word in words.items() if counts[kind]])
    methods = list(dict.fromkeys(method for method, *_ in series.gates_of(lines) if method != MODEL))
    gated = f", for {listed(methods)}" if methods else ""
    sentence = f"of {len(lines)} checkpoint{'s' * (len(lines) > 1)}{gated}, {tally}."
    yield paragraph(sentence, f"{verdict.upper()}: ", "", f"bold {_STYLES[verdict]}")
    if warning := series.sample_warning(lines):
        yield paragraph(warning, "WARNING: ", style="yellow")
    audited = [line for line in lines if line.verdict != "error"]
    if audited and (open_lines := [line for line in audited if line.verdict != "pass"]):
        yield Text()
        yield paragraph(f"At {names[open_lines[-1].name]}: {open_lines[-1].reason}")


def _table(lines: Sequence[Line], names: Mapping[str, str]) -> Iterator[Text]:
    gates = series.gates_of(lines)
    methods = list(dict.fromkeys(method for method, *_ in gates))
    measures = list(dict.fromkeys(gate[1:] for gate in gates))
    methods = [method for method in methods if method != MODEL] or methods
    several = len(methods) > 1
    rows = [["checkpoint", "verdict", "acc", *(_heading(*measure) for measure in measures), "best"]]
    for line in lines:
        accuracy = "-" if line.accuracy is None else f"{line.accuracy:.0%}"
        figures = [[_figure(line, (method, *measure)) for measure in measures] for method in methods]
        own = [""] * len(measures) if several or not figures else figures[0]
        if line.verdict == "error":
            rows.append([names[line.name], line.verdict, *[""] * (len(measures) + 2)])
        else:
            rows.append([names[line.name], line.verdict, accuracy, *own, line.best or "none"])
            rows += [
                [f"  {method}", "", "", *cells, ""] for method, cells in zip(methods, figures, strict=True) if several
            ]
    rows = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(cell_len(row[column]) for row in rows) for column in range(len(rows[0]))]
    gap = 2 if sum(widths) + 2 * (len(widths) - 1) <= WIDTH else 1
    widths[0] = min(widths[0], max(len(rows[0][0]), WIDTH - sum(widths[1:]) - gap * (len(widths) - 1)))
    for number, row in enumerate(rows):
        if cell_len(row[0]) > widths[0]:  # a name is never cut: its end is what tells it from the others
            yield Text(row[0])
            row[0] = ""
        text = Text(style="dim" if number == 0 else "")
        for column, (cell, width) in enumerate(zip(row, widths, strict=True)):
            text.append(cell + " " * (width + gap - cell_len(cell)), _STYLES.get(cell, "") if column == 1 else "")
        text.rstrip()
        yield text
    if gates:
        yield paragraph(_legend(lines), "  ", style="dim")


def _heading(check: str, measure: str) -> str:
    return "change" if check == "regression" else _HEADINGS.get(measure, measure)


def _figure(line: Line, gate: series.Gate) -> str:
    row = line.gates.get(gate) or line.gates.get((MODEL, *gate[1:]))
    return "-" if row is None or row["value"] is None else f"{row['value']:.2f}{_MARKS.get(row['verdict'], '')}"


def _legend(lines: Sequence[Line]) -> str:
    rules = {}
    for line in lines:
        for (_, check, measure), row in line.gates.items():
            rules[_heading(check, measure)] = f"{check}.{measure}, {rule(row)}"
    return (
        f"{'; '.join(f'{heading}: {meaning}' for heading, meaning in rules.items())}. A figure with x fails, and one "
        "with ? is inconclusive. best: the passing method with the most gain."
    )


def _changes(changes: list[Change], lines: Sequence[Line], names: Mapping[str, str]) -> Iterator[Text]:
    audited = [line for line in lines if line.verdict != "error"]
    if len(audited) < 2:
        return
    yield Text("Where faithfulness changed", "bold")
    for earlier, line in pairwise(audited):
        said = [
            f"{change.method} {change.measure} {'rose' if change.after > change.before else 'fell'} to "
            f"{change.after:.2f}, from {change.before:.2f} at {names[change.since]}"
            for change in changes
            if change.at == line.name
        ]
        if line.verdict != earlier.verdict:
            said.insert(0, f"{earlier.verdict} became {line.verdict}")
        if said:
            yield paragraph(f"{names[line.name]}: {'; '.join(said)}.", "  ", "    ")
    if not changes:
        yield paragraph("No gating measure is shown to have moved by more than chance.", "  ")


def _grouped(title: str, messages: Mapping[str, Sequence[str]], names: Mapping[str, str]) -> Iterator[Text]:
    """A message that several checkpoints share is given once."""
    owners = defaultdict(list)
    for name, own in messages.items():
        for message in own:
            owners[message].append(names[name])
    if owners:
        yield Text(title, "bold")
    for message, sharing in owners.items():
        first, *rest = message.split("\n\n")  # the rest is code, and was printed when the error came
        who = "All" if len(sharing) == len(names) > 1 else listed(sharing)
        yield paragraph(f"{who}: {first}{' (See above.)' if rest else ''}", "  ", "    ")


def _facts(lines: Sequence[Line], names: Mapping[str, str], saved_in: str | None) -> Iterator[Text]:
    for label in _SHARED_FACTS:
        facts = list(dict.fromkeys(fact for line in lines for name, fact in line.facts if name == label))
        for fact in [max(facts)] if label in ("Date", "Rejudged", "Versions") and facts else facts:
            yield paragraph(fact, f"{label:<11}")
    if hashed := [f"{names[line.name]} {line.model_sha256[:SHORT_HASH]}" for line in lines if line.model_sha256]:
        yield paragraph(", ".join(hashed), f"{'Models':<11}")
    if saved_in:
        yield paragraph(f"{one_line(saved_in)}: a folder for each checkpoint, and summary.parquet", f"{'Reports':<11}")
