"""Fits sentences to the terminal, and joins its lines."""

import unicodedata
from collections.abc import Iterable
from textwrap import wrap

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from auditor._render.plain_text import inert

WIDTH = 80
STYLES = {
    **{"pass": "green", "fail": "red", "inconclusive": "yellow", "error": "red"},
    **{"warning": "yellow", "best": "bold reverse", "strong": "bold", "faint": "dim"},
}


def paragraph(text: str, first: str = "", rest: str | None = None, style: str = "") -> Text:
    indent = " " * len(first) if rest is None else rest
    for width in range(WIDTH, WIDTH // 2 - 1, -1):  # Chinese characters and emoji take two columns
        lines = wrap(inert(text), width, initial_indent=first, subsequent_indent=indent, break_on_hyphens=False)
        if all(cell_len(line) <= WIDTH for line in lines):
            break
    return Text("\n".join(lines), style)


def labelled(facts: Iterable[tuple[str, str]], style: str = "") -> list[Text]:
    return [paragraph(text, f"{label:<11}", style=style) for label, text in facts]


def left_to_right(word: str) -> str:
    """Without the mark, a terminal would reverse a run of Arabic or Hebrew words above unmoved figures."""
    return word + "\u200e" * any(unicodedata.bidirectional(letter) in ("R", "AL", "AN") for letter in word)


def warnings(sentences: Iterable[str]) -> list[Text]:
    return [paragraph(sentence, "WARNING: ", style=STYLES["warning"]) for sentence in sentences]


def printed(blocks: Iterable[Iterable[Text]]) -> str:
    """With colour only if stdout is a terminal that wants it."""
    console = Console()
    with console.capture() as captured:
        joined = Text("\n\n").join(Text("\n").join(lines) for block in blocks if (lines := list(block)))
        console.print(joined, soft_wrap=True, end="")
    return captured.get()
