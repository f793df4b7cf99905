"""One input's heatmaps for a terminal: words across, methods down, and a number in every coloured cell."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from rich.cells import cell_len, chop_cells, set_cell_size
from rich.text import Text

from auditor._render.formats.terminal.lines import WIDTH, labelled, left_to_right, paragraph, printed, warnings
from auditor._render.heatmaps import ONE_INPUT, Explanation, Heatmap, Written, outcome, percents
from auditor._render.one_line import one_line
from auditor._util.wording import counted, listed

_FAINT, _STRONG = 10, 50
_MOST_LISTED = 5
# Blue and orange stay apart under every common colour blindness. From faint to strong.
_FOR = ("black on #d7ebff", "black on #afd7ff", "black on #5fafff", "bold white on #005fd7")
_AGAINST = ("black on #ffe7cf", "black on #ffd7af", "black on #ffaf5f", "bold white on #af5f00")


def of_explanation(explanation: Explanation, saved_in: str | None = None) -> str:
    opening = labelled(outcome(explanation), "bold") + warnings(explanation.warnings)
    tables = _tables(explanation) if explanation.unit == "word" and not explanation.statements else _lists(explanation)
    return printed([opening, *tables, _closing(explanation, saved_in)])


def of_written(written: Written, out: str) -> str:
    skipped = [("Skipped", f"{counted(count, 'record')}: {reason}") for reason, count in written.skipped.items()]
    closing = (
        f"Wrote {listed(written.methods)} for {counted(written.records, 'record')} to {one_line(out)}: "
        f"{written.incomplete:,} skipped, {written.truncated:,} cut short."
    )
    remarks = labelled([*(("Note", note) for note in written.notes), *skipped])
    return printed([[*warnings(written.warnings), *remarks, paragraph(closing, style="bold")]])


def _tables(explanation: Explanation) -> Iterator[Iterator[Text]]:
    if not explanation.heatmaps:
        return
    margin = max(cell_len(one_line(heatmap.method)) for heatmap in explanation.heatmaps) + 1
    levels = {heatmap.method: percents(np.array(heatmap.scores)).tolist() for heatmap in explanation.heatmaps}
    cells = {
        heatmap.method: [_cell(level, heatmap.signed) for level in levels[heatmap.method]]
        for heatmap in explanation.heatmaps
    }
    room = WIDTH - margin - 2
    words = [chop_cells(one_line(unit["text"]), room) or [""] for unit in explanation.units]
    widths = [
        max(*(cell_len(piece) + 1 for piece in word), *(len(row[at]) for row in cells.values()))
        for at, word in enumerate(words)
    ]

    def table(title: str, units: Sequence[int]) -> Iterator[Text]:
        for depth in range(max(len(words[at]) for at in units)):
            heading = "".join(_heading("".join(words[at][depth : depth + 1]), widths[at]) for at in units)
            yield Text.assemble((f"{'' if depth else title:<{margin}}", "dim"), (heading.rstrip(), "bold"))
        for method, row in cells.items():
            line = Text(set_cell_size(one_line(method), margin))
            for at in units:
                line.append(" ").append(row[at].rjust(widths[at]), _style(levels[method][at]))
            yield line

    segments = [unit["segment"] for unit in explanation.units]
    for units in _fitting(widths, segments, WIDTH - margin):
        yield table("" if explanation.pair is None else ("1st", "2nd")[segments[units[0]]], units)


def _lists(explanation: Explanation) -> Iterator[Iterator[Text]]:
    """Long units go down the page, and an answer has a list for each statement."""
    if not explanation.statements:
        yield _list(explanation, explanation.heatmaps)
    for number, each in enumerate(explanation.statements, 1):
        cites = "".join(f" [{document}]" for document in each.cited)
        memory = " (From the model's memory: it survives with no sources.)" * each.from_memory
        heading = paragraph(f"Statement {number}: {each.text}{cites}{memory}", style="bold")
        yield chain([heading], () if each.from_memory else _list(explanation, each.heatmaps))


def _list(explanation: Explanation, heatmaps: Sequence[Heatmap]) -> Iterator[Text]:
    if not heatmaps:
        return
    levels = np.array([percents(np.array(heatmap.scores)) for heatmap in heatmaps], int)
    strongest = sorted(np.argsort(-np.abs(levels).sum(0), kind="stable")[:_MOST_LISTED])
    starts = [start for start, _ in explanation.documents]
    for at in strongest:
        unit = explanation.units[at]
        place = f"[{bisect_right(starts, unit['start'])}] " if len(starts) > 1 else ""
        text = place + one_line(unit["text"])
        yield Text(left_to_right(text if cell_len(text) <= WIDTH else f"{set_cell_size(text, WIDTH - 1)}\u2026"))
        line = Text(" ")
        for heatmap, level in zip(heatmaps, levels[:, at].tolist(), strict=True):
            if abs(level) >= _FAINT:
                cell = f"{one_line(heatmap.method)} {_cell(level, heatmap.signed).rstrip()}"
                if line.cell_len + 2 + cell_len(cell) > WIDTH:
                    yield line
                    line = Text(" ")
                line.append("  ").append(cell, _style(level))
        yield line if line.plain.strip() else Text(f"   under {_FAINT} by every method", "dim")
    if more := len(explanation.units) - len(strongest):
        yield Text(f"Not shown: {counted(more, f'weaker {explanation.unit}')}. --html and --json have all.", "dim")


def _fitting(widths: Sequence[int], segments: Sequence[int], room: int) -> Iterator[list[int]]:
    """Runs of units that fit on a line. Each text of a pair starts a new one."""
    run: list[int] = []
    for at in range(len(widths)):
        if run and (segments[at] != segments[run[0]] or sum(widths[unit] + 1 for unit in (*run, at)) > room):
            yield run
            run = []
        run.append(at)
    yield run


def _cell(level: int, signed: bool) -> str:
    return f"{level:{'+' if signed and level else ''}d}{'*' if abs(level) >= _STRONG else ' '}"


def _heading(word: str, width: int) -> str:
    return f"{' ' * (width - cell_len(word))}{left_to_right(word)} "


def _style(level: int) -> str:
    if abs(level) < _FAINT:
        return ""
    return (_FOR if level > 0 else _AGAINST)[min(3, abs(level) // 25)]


def _closing(explanation: Explanation, saved_in: str | None) -> Iterator[Text]:
    key = f"Each number is a percent of that method's largest score; * marks {_STRONG} or more."
    if any(heatmap.signed for heatmap in explanation.heatmaps):
        key += f" + speaks for {explanation.towards}, - against; a number with no sign says only how much."
    yield paragraph(f"{key} {ONE_INPUT}", style="dim")
    yield from labelled(("Skipped", f"{method}: {reason}") for method, reason in explanation.skipped.items())
    yield from labelled(("Note", note) for note in explanation.notes)
    yield from labelled([("Page", saved_in)] if saved_in else [])
