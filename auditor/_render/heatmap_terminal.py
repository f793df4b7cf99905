"""One input's heatmaps for a terminal: words across, methods down, and a number in every coloured cell."""

import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from auditor._render.heatmaps import ONE_INPUT, Explanation, outcome, percents
from auditor._render.plain_text import inert
from auditor._render.wrapping import WIDTH, paragraph

_STRONG = 50
# Blue and orange stay apart under every common colour blindness. From faint to strong.
_FOR = ("black on #d7ebff", "black on #afd7ff", "black on #5fafff", "bold white on #005fd7")
_AGAINST = ("black on #ffe7cf", "black on #ffd7af", "black on #ffaf5f", "bold white on #af5f00")


def rendered(explanation: Explanation, saved_in: str | None = None) -> str:
    blocks = [_opening(explanation), *_tables(explanation), _closing(explanation, saved_in)]
    console = Console()
    with console.capture() as captured:
        console.print(Text("\n\n").join(Text("\n").join(lines) for lines in blocks), soft_wrap=True, end="")
    return captured.get()


def _opening(explanation: Explanation) -> Iterator[Text]:
    for label, fact in outcome(explanation):
        yield paragraph(fact, f"{label:<11}", style="bold")
    for warning in explanation.warnings:
        yield paragraph(warning, "WARNING: ", style="yellow")


def _tables(explanation: Explanation) -> Iterator[Iterator[Text]]:
    if not explanation.heatmaps:
        return
    margin = max(len(heatmap.method) for heatmap in explanation.heatmaps) + 1
    levels = {heatmap.method: percents(np.array(heatmap.scores)).tolist() for heatmap in explanation.heatmaps}
    cells = {
        heatmap.method: [_cell(level, heatmap.signed) for level in levels[heatmap.method]]
        for heatmap in explanation.heatmaps
    }
    room = WIDTH - margin - 2
    words = [chop_cells(_on_one_line(unit["text"]), room) or [""] for unit in explanation.units]
    widths = [
        max(*(cell_len(piece) + 1 for piece in word), *(len(row[at]) for row in cells.values()))
        for at, word in enumerate(words)
    ]

    def table(title: str, units: Sequence[int]) -> Iterator[Text]:
        for depth in range(max(len(words[at]) for at in units)):
            heading = "".join(_heading("".join(words[at][depth : depth + 1]), widths[at]) for at in units)
            yield Text.assemble((f"{'' if depth else title:<{margin}}", "dim"), (heading.rstrip(), "bold"))
        for method, row in cells.items():
            line = Text(f"{method:<{margin}}")
            for at in units:
                line.append(" ").append(row[at].rjust(widths[at]), _style(levels[method][at]))
            yield line

    segments = [unit["segment"] for unit in explanation.units]
    for units in _fitting(widths, segments, WIDTH - margin):
        yield table("" if explanation.pair is None else ("1st", "2nd")[segments[units[0]]], units)


def _fitting(widths: Sequence[int], segments: Sequence[int], room: int) -> Iterator[list[int]]:
    """Runs of units that fit on a line. Each text of a pair starts a new one."""
    run: list[int] = []
    for at in range(len(widths)):
        if run and (segments[at] != segments[run[0]] or sum(widths[unit] + 1 for unit in (*run, at)) > room):
            yield run
            run = []
        run.append(at)
    yield run


def _on_one_line(word: str) -> str:
    return inert(word).replace("\n", r"\n").replace("\t", r"\t")


def _cell(level: int, signed: bool) -> str:
    return f"{level:{'+' if signed and level else ''}d}{'*' if abs(level) >= _STRONG else ' '}"


def _heading(word: str, width: int) -> str:
    # Without the mark, a terminal would reverse a run of Arabic or Hebrew words above unmoved numbers.
    mark = "\u200e" if any(unicodedata.bidirectional(letter) in ("R", "AL", "AN") for letter in word) else ""
    return f"{' ' * (width - cell_len(word))}{word}{mark} "


def _style(level: int) -> str:
    if abs(level) < 10:
        return ""
    return (_FOR if level > 0 else _AGAINST)[min(3, abs(level) // 25)]


def _closing(explanation: Explanation, saved_in: str | None) -> Iterator[Text]:
    key = f"Each number is a percent of that method's largest score; * marks {_STRONG} or more."
    if any(heatmap.signed for heatmap in explanation.heatmaps):
        towards = "a higher score" if explanation.task == "score" else explanation.target
        key += f" + speaks for {towards}, - against; a number with no sign says only how much."
    yield paragraph(f"{key} {ONE_INPUT}", style="dim")
    for method, reason in explanation.skipped.items():
        yield paragraph(f"{method}: {reason}", f"{'Skipped':<11}")
    for note in explanation.notes:
        yield paragraph(note, f"{'Note':<11}")
    if saved_in:
        yield paragraph(saved_in, f"{'Page':<11}")
