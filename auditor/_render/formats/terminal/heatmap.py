"""A record's heatmaps as bars, whose height says all that their colour does."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from auditor._render.formats.terminal.lines import WIDTH, left_to_right, paragraph
from auditor._render.one_line import one_line
from auditor._render.sections.drawing import Drawing

_BARS, _ASCII_BARS = "·▁▂▃▄▅▆▇█", "._:=+*%@#"
_FAINT = 5  # percent of the largest score; under it a unit gets only a dot
_FOR, _AGAINST = "#2f8be6", "#d9771f"  # both can be seen on a dark ground and on a light one
_LONGEST_NAME, _LONGEST_WORD, _MOST_LINES, _BAR = 20, 18, 4, 10
_GAP = "..."


def heatmap_lines(drawn: Drawing, with_text: bool) -> Iterator[Text]:
    """A few lines, however long the record is."""
    has_text = any(unit.text not in (None, unit.name) for unit in drawn.units)
    is_withheld, with_text = has_text and not with_text, has_text and with_text
    yield paragraph(drawn.caption_with_text if with_text else drawn.caption)
    labels = [" ".join(one_line((with_text and unit.text) or unit.name).split()) for unit in drawn.units]
    bars = _ASCII_BARS if Console().options.ascii_only else _BARS
    shown, lines = (_side_by_side if drawn.in_line else _one_to_a_line)(drawn, labels, bars)
    yield from lines
    key = [f"{bars[0]} is no weight, and {bars[-1]} the most" if drawn.in_line else "A longer bar is more weight"]
    key += [f"- {drawn.against}"] * any(level <= -_FAINT for at in shown for level in drawn.units[at].levels)
    key += [drawn.remark] * bool(drawn.remark)
    key += [f"{method} passed" for method in drawn.methods[1:]]
    how = "--show-text or --witnesses" if drawn.witness else "--show-text"
    withheld = f" A log gets no text, unless `auditor report` has {how}." * is_withheld
    yield paragraph(f"{'; '.join(key)}.{withheld}", "  ", style="dim")


def _side_by_side(drawn: Drawing, labels: Sequence[str], bars: str) -> tuple[list[int], list[Text]]:
    names = [_cut(one_line(method), _LONGEST_NAME) for method in drawn.methods]
    margin = max(map(cell_len, names)) + 3
    words = [_bracketed(drawn, at, _cut(label, _LONGEST_WORD)) for at, label in enumerate(labels)]
    widths = [
        max(cell_len(word), 1 + (min(unit.levels) <= -_FAINT)) for word, unit in zip(words, drawn.units, strict=True)
    ]

    def pieces(shown: Sequence[int]) -> Iterator[int | str]:
        for earlier, at in pairwise([-1, *shown, len(words)]):
            is_within = earlier >= 0 and at < len(words)
            yield from [_GAP] * (at > earlier + 1)
            yield from ["|"] * (is_within and drawn.units[at].segment != drawn.units[earlier].segment)
            yield from [at] * (at < len(words))

    def width(piece: int | str) -> int:
        return len(piece) if isinstance(piece, str) else widths[piece]

    shown = _chosen(drawn, lambda units: margin + sum(width(each) + 1 for each in pieces(units)) <= WIDTH)
    lines = [Text(" " * margin), *(Text(set_cell_size(f"  {name}", margin)) for name in names)]
    for piece in pieces(shown):
        if isinstance(piece, str):
            cells = [Text(piece, "dim"), *(Text(" " * len(piece)) for _ in names)]
        else:
            unit, padding = drawn.units[piece], " " * (widths[piece] - cell_len(words[piece]))
            cells = [Text(left_to_right(words[piece]) + padding, "bold" * unit.is_taken_out)]
            cells += [_bar(level, widths[piece], bars) for level in unit.levels]
        for line, cell in zip(lines, cells, strict=True):
            line.append(" ").append(cell)
    for line in lines:
        line.rstrip()
    return shown, lines


def _one_to_a_line(drawn: Drawing, labels: Sequence[str], bars: str) -> tuple[list[int], list[Text]]:
    names = [_cut(one_line(method), _LONGEST_NAME) for method in drawn.methods]
    widths = [max(_BAR, cell_len(name)) for name in names]
    room = WIDTH - sum(width + 2 for width in widths) - len("  [[]]")
    shown = _chosen(drawn, lambda units: len(units) <= _MOST_LINES)
    texts = [_bracketed(drawn, at, _cut(labels[at], room)) for at in shown]
    margin = max(map(cell_len, texts)) + 2
    heading = "".join(f"  {set_cell_size(name, width)}" for name, width in zip(names, widths, strict=True))
    lines = [Text(" " * margin + heading.rstrip())]
    for at, text in zip(shown, texts, strict=True):
        unit = drawn.units[at]
        line = Text.assemble((left_to_right(set_cell_size(f"  {text}", margin)), "bold" * unit.is_taken_out))
        for level, width in zip(unit.levels, widths, strict=True):
            line.append("  ").append(_lying_bar(level, width, bars))
        line.rstrip()
        lines.append(line)
    return shown, lines


def _chosen(drawn: Drawing, fits: Callable[[Sequence[int]], bool]) -> list[int]:
    """What was taken out, what each method puts first, and then their neighbours, or the next by weight."""
    every = range(len(drawn.units))
    taken_out = [at for at in every if drawn.units[at].is_taken_out]
    by_weight = [
        sorted(every, key=[-unit.levels[method] for unit in drawn.units].__getitem__)
        for method in range(len(drawn.methods))
    ]
    anchors = [*taken_out[:1], by_weight[0][0], *taken_out[1:], by_weight[-1][0]]
    shown: list[int] = []
    for at in anchors:
        if at not in shown and (not shown or fits(sorted([*shown, at]))):
            shown.append(at)
    nearest = sorted(every, key=lambda at: min(abs(at - other) for other in shown))
    for at in nearest if drawn.in_line else by_weight[0]:
        if at not in shown:
            if not fits(sorted([*shown, at])):
                break
            shown.append(at)
    return sorted(shown)


def _bar(level: int, width: int, bars: str) -> Text:
    if abs(level) < _FAINT:
        return Text(bars[0] * width, "dim")
    bar = bars[max(1, round(abs(level) * (len(bars) - 1) / 100))]
    return Text(bar * width, _FOR) if level > 0 else Text("-" + bar * (width - 1), _AGAINST)


def _lying_bar(level: int, width: int, bars: str) -> Text:
    """Its length is the weight, since tall bars on neighbouring lines would run together."""
    length = 0 if abs(level) < _FAINT else max(1, round(abs(level) * (_BAR - 1) / 100))
    bar = Text(f"{'-' if level < 0 else ' '}{bars[-3] * length}", _FOR if level > 0 else _AGAINST)
    bar = bar if length else Text(f" {bars[0]}", "dim")
    bar.pad_right(width - bar.cell_len)
    return bar


def _bracketed(drawn: Drawing, at: int, text: str) -> str:
    return f"[[{text}]]" if drawn.units[at].is_taken_out else text


def _cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - len(_GAP)).rstrip() + _GAP
