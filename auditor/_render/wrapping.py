"""Fits a sentence to the terminal."""

from textwrap import wrap

from rich.cells import cell_len
from rich.text import Text

from auditor._render.plain_text import inert

WIDTH = 80


def paragraph(text: str, first: str = "", rest: str | None = None, style: str = "") -> Text:
    indent = " " * len(first) if rest is None else rest
    for width in range(WIDTH, WIDTH // 2 - 1, -1):  # Chinese characters and emoji take two columns
        lines = wrap(inert(text), width, initial_indent=first, subsequent_indent=indent, break_on_hyphens=False)
        if all(cell_len(line) <= WIDTH for line in lines):
            break
    return Text("\n".join(lines), style)
