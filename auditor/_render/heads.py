"""What the audit of every head found, in words and as a map for the terminal."""

from collections.abc import Iterator
from textwrap import wrap

from rich.text import Text

from auditor._render.plain_text import inert
from auditor._render.rows import listed
from auditor._report.report import Report
from auditor._render.interim import Row

TITLE = "Which heads point at words that matter?"
_WIDTH = 80
_HEADS_PER_BLOCK = 16


def head_findings(report: Report) -> list[str]:
    """The best head, how it did on fresh examples, and whether it can be recommended."""
    assert report.heads is not None
    facts, heads = report.run["heads"], report.heads.to_pylist()
    best, confirmation = facts["best"], facts["confirmation"]
    late = f"The time limit stopped the audit of the heads at {facts['examples']} examples."
    said = [late] if facts["cut_short"] else []
    if not best:
        return said + (["No example reacts to erasure, so the heads cannot be ranked."] if facts["examples"] else [])
    rate = next(row["win_rate"] for row in heads if row["method"] == best)
    said.append(
        f"{best} did best, with a win rate of {rate:.2f} on {facts['examples']} examples. "
        f"Being the best of {len(heads)} flatters it."
    )
    if not confirmation["examples"]:
        return [*said, f"It could not be confirmed on fresh examples, as {confirmation['reason']}: do not rely on it."]
    rows = [row for row in confirmation["summary"] if row["required"]]
    measured = sorted(confirmation["summary"], key=lambda row: row["measure"] != "win_rate")
    figures = [_figure(row) for row in measured if row["low"] is not None]
    if figures:
        said.append(f"On {confirmation['examples']} fresh examples, {listed(figures)}.")
    return [*said, _advice(best, confirmation["verdict"], rows)]


def _figure(row: Row) -> str:
    return f"{row['measure']} is {row['value']:.2f} ({row['low']:.2f} to {row['high']:.2f})"


def _advice(best: str, verdict: str, rows: list[Row]) -> str:
    if verdict == "pass":
        return f"That confirms it. To gate on it: --require {best}"
    failed = {row["check"] for row in rows if row["verdict"] == "fail"}
    if "erasure" in failed:
        return "It fails there: its words do not beat random ones often enough. No head is recommended."
    if failed:
        words_matter = all(row["verdict"] == "pass" for row in rows if row["check"] == "erasure")
        opening = "It points at words that matter, but its" if words_matter else "It fails there: its"
        return f"{opening} own weights do not drive the prediction. No head is recommended."
    reason = next(row["reason"] for row in rows if row["verdict"] != "pass")
    return f"That does not confirm it ({reason}), so no head is recommended."


def terminal_lines(report: Report) -> Iterator[Text]:
    if report.heads is None:
        return
    yield Text(TITLE, "bold")
    best = report.run["heads"]["best"]
    if best:
        yield from _map(report.heads.to_pylist(), best)
        yield from _wrapped(
            "Win rate on erasure, in %; chance is 50. * is the best. heads.parquet also has each head's interval, "
            "pattern and effect when flattened.",
            "dim",
        )
    yield from _wrapped(" ".join(head_findings(report)))


def _wrapped(text: str, style: str = "") -> Iterator[Text]:
    for line in wrap(inert(text), _WIDTH - 2, break_on_hyphens=False):
        yield Text(f"  {line}", style)


def _map(heads: list[Row], best: str) -> Iterator[Text]:
    most = max(row["head"] for row in heads)
    for first in range(1, most + 1, _HEADS_PER_BLOCK):
        numbers = range(first, min(first + _HEADS_PER_BLOCK, most + 1))
        yield Text(f"  {'head':<9}" + "".join(f"{number:>3} " for number in numbers).rstrip(), "dim")
        for layer in dict.fromkeys(row["layer"] for row in heads):
            line = Text(f"  layer {layer:<3}")
            for row in heads:
                if row["layer"] == layer and row["head"] in numbers:
                    rate = "-" if row["win_rate"] is None else f"{100 * row['win_rate']:.0f}"
                    line.append(f"{rate:>3}{'*' if row['method'] == best else ' '}", _style(row, best))
            line.rstrip()
            yield line


def _style(row: Row, best: str) -> str:
    if row["method"] == best:
        return "bold reverse"
    return "bold" if row["low"] is not None and row["low"] > 0.5 else "dim"
