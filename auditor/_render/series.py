"""What a series of reports says as a whole: a line for each, and where the measures moved."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from auditor._render.interim import WHOLE_DATA_CHECKS
from auditor._render.facts import audited_facts
from auditor._render.findings import headline, method_verdicts
from auditor._render.provenance import provenance
from auditor._render.rows import NamedReports, required_rows
from auditor._report.report import Report
from auditor._render.interim import MIN_REACTING, Row, by_gain
from auditor._stats import intervals

Gate = tuple[str, str, str]  # method, check, measure
GRAVEST_FIRST = ("error", "fail", "inconclusive", "pass")


@dataclass(frozen=True)
class Line:
    """The little that a comparison keeps of one report."""

    name: str
    verdict: str
    reason: str
    accuracy: float | None = None
    best: str | None = None  # of the methods that pass, the one with the most gain
    gates: dict[Gate, Row] = field(default_factory=dict)
    values: dict[Gate, np.ndarray] = field(default_factory=dict)  # for each example; NaN where undefined
    rows: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=int))  # the records audited, ascending
    warnings: list[str] = field(default_factory=list)
    facts: list[tuple[str, str]] = field(default_factory=list)
    model_sha256: str | None = None


@dataclass(frozen=True)
class Change:
    method: str
    measure: str
    since: str
    at: str
    before: float
    after: float


def line_of(name: str, report: Report | str) -> Line:
    if isinstance(report, str):
        return Line(name, "error", report)
    said, verdicts = headline(report), method_verdicts(report)
    gates = {(row["method"], row["check"], row["measure"]): row for row in required_rows(report)}
    examples = report.examples.select(["row", "skipped"]).to_pylist()
    rows = np.array(sorted(example["row"] for example in examples if example["skipped"] is None), dtype=int)
    return Line(
        name,
        report.verdict,
        " ".join(said.reasons),
        report.run["sample"]["accuracy"],
        next((method for method in by_gain(report.summary.to_pylist()) if verdicts[method] == "pass"), None),
        gates,
        _values(report, list(gates), rows),
        rows,
        said.warnings,
        [*audited_facts(report), *provenance(_without_model_hashes(report), short=True)],
        report.run["model"].get("sha256"),
    )


def lines_of(reports: NamedReports) -> list[Line]:
    return [line_of(name, report) for name, report in reports]


def gates_of(lines: Sequence[Line]) -> list[Gate]:
    gates = list(dict.fromkeys(gate for line in lines for gate in line.gates))
    methods = [method for method, *_ in gates]
    return sorted(gates, key=lambda gate: methods.index(gate[0]))


def overall(lines: Sequence[Line]) -> str:
    return min((line.verdict for line in lines), key=GRAVEST_FIRST.index)


def changes(lines: Sequence[Line]) -> Iterator[Change]:
    """Each checkpoint is compared with the last at which the measure moved, so that a slow drift shows too.

    The test is a sign test on the examples that both have. All of the comparisons together hold 95%.
    """
    gates = [gate for gate in gates_of(lines) if gate[1] not in WHOLE_DATA_CHECKS]  # those have no pairs
    comparisons = max(1, len(gates) * (sum(line.verdict != "error" for line in lines) - 1))
    anchors: dict[Gate, Line] = {}
    for line in lines:
        for gate in gates:
            if gate in line.gates and (line.gates[gate]["n"] or 0) >= MIN_REACTING:
                anchor = anchors.setdefault(gate, line)
                before, after = anchor.gates[gate]["value"], line.gates[gate]["value"]
                if _direction(anchor, line, gate, comparisons) * (after - before) > 0:
                    yield Change(gate[0], gate[2], anchor.name, line.name, before, after)
                    anchors[gate] = line


def sample_warning(lines: Sequence[Line]) -> str | None:
    samples = [line.rows for line in lines if line.verdict != "error"]
    if len({hashlib.sha256(rows.tobytes()).digest() for rows in samples}) < 2:
        return None
    common = set.intersection(*(set(rows.tolist()) for rows in samples))
    sizes = sorted({len(rows) for rows in samples})
    counts = f"{sizes[0]:,}" if len(sizes) == 1 else f"{sizes[0]:,} to {sizes[-1]:,}"
    return (
        f"The checkpoints were not all audited on the same examples: they have {counts} each, and {len(common):,} "
        "in common. Tokenizers skip different records, and --examples auto and --time-limit stop at different sizes."
    )


def _direction(earlier: Line, later: Line, gate: Gate, comparisons: int) -> int:
    _, first, second = np.intersect1d(earlier.rows, later.rows, return_indices=True)
    steps = later.values[gate][second] - earlier.values[gate][first]
    up, down = int((steps > 1e-6).sum()), int((steps < -1e-6).sum())
    low, high = intervals.share_interval(up, up + down, comparisons)
    return (low > 0.5) - (high < 0.5)


def _values(report: Report, gates: list[Gate], rows: np.ndarray) -> dict[Gate, np.ndarray]:
    found: dict[Gate, dict[int, float | None]] = defaultdict(dict)
    columns = (report.measurements[name].to_pylist() for name in ("method", "check", "measure", "row", "value"))
    for method, check, measure, row, value in zip(*columns, strict=True):
        found[method, check, measure][row] = value
    return {gate: np.array([found[gate].get(row) for row in rows.tolist()], dtype=float) for gate in gates}


def _without_model_hashes(report: Report) -> Report:
    """So that the hashes which the checkpoints share make a line that they share."""
    return replace(report, run=report.run | {"model": report.run["model"] | {"sha256": None, "tokenizer_sha256": None}})
