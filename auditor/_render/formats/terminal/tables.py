"""A table within the terminal's width. Nothing in it is ever cut."""

from collections.abc import Iterator, Sequence

from rich import table as rich_table
from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text

from auditor._render.formats.terminal.lines import STYLES, WIDTH, paragraph
from auditor._render.one_line import one_line
from auditor._render.sections.blocks import Cell, Row, Table, Toned

_ROOM_FOR_NAMES = 12  # at least


def table_lines(table: Table, margin: str = "  ") -> Iterator[Text]:
    """The margin holds the mark of a required row."""
    if table.caption:
        yield paragraph(table.caption, margin)
    headings = [Row([Toned(heading, "faint") for heading in table.headings])] if table.headings else []
    rows = [[_text(cell) for cell in row.cells] for row in (*headings, *table.rows)]
    for cells, row in zip(rows, (*headings, *table.rows), strict=True):
        cells[0] = Text.assemble("* " if row.required else margin, cells[0])
    count = max(map(len, rows), default=0)
    rows = [cells + [Text()] * (count - len(cells)) for cells in rows]
    widths = [max(cells[column].cell_len for cells in rows) for column in range(count)]
    for columns in _fitting(widths):
        own = [[cells[column] for column in columns] for cells in rows]
        yield from _laid_out(own, [widths[column] for column in columns], [at in table.numbers for at in columns])
    for row in table.remarks:
        opening = "* " if row.required else margin
        yield paragraph(" ".join(_text(cell).plain for cell in row.cells), opening, f"{margin}  ")


def _text(cell: Cell) -> Text:
    return Text(one_line(cell)) if isinstance(cell, str) else Text(one_line(cell.text), STYLES.get(cell.tone, ""))


def _fitting(widths: Sequence[int]) -> Iterator[list[int]]:
    """Runs of columns that fit beside the names, which each run repeats."""
    run = [0]
    for column in range(1, len(widths)):
        used = min(widths[0], _ROOM_FOR_NAMES) + sum(widths[at] + 1 for at in (*run[1:], column))
        if used > WIDTH and len(run) > 1:
            yield run
            run = [0]
        run.append(column)
    yield from [run] if widths else []


def _laid_out(rows: Sequence[list[Text]], widths: Sequence[int], right: Sequence[bool]) -> Iterator[Text]:
    """A name with no room beside its figures gets a line of its own: its end is what tells it from the others."""
    others = [min(width, WIDTH - _ROOM_FOR_NAMES - 1) for width in widths[1:]]
    gap = 2 if sum(widths) + 2 * len(others) <= WIDTH else 1
    room = min(widths[0], WIDTH - sum(others) - gap * len(others))
    console = Console(width=WIDTH, legacy_windows=False)
    for name, *cells in rows:
        is_long = name.cell_len > room
        if is_long:
            yield from (Text(piece) for piece in chop_cells(name.plain, WIDTH))
        grid = rich_table.Table.grid(padding=(0, gap, 0, 0))
        for width, is_right in zip([room, *others], right, strict=True):
            grid.add_column(width=max(width, 1), justify="right" if is_right else "left", overflow="fold")
        grid.add_row(Text() if is_long else name, *cells)
        for segments in console.render_lines(grid, pad=False):
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            yield from [line] if cell_len(line.plain) else []
