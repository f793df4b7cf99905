"""The parts that an audit and a batch lay out alike."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from auditor._render.formats.terminal.lines import STYLES, WIDTH, paragraph, warnings
from auditor._render.formats.terminal.tables import table_lines
from auditor._render.one_line import one_line
from auditor._render.plain_text import inert
from auditor._render.sections.blocks import Section
from auditor._render.sections.commands import NextStep
from auditor._render.sections.witnesses import Witness


def opening(verdict: str, answer: str, cautions: Sequence[str]) -> list[Text]:
    return [paragraph(answer, f"{verdict.upper()}: ", "", f"bold {STYLES[verdict]}"), *warnings(cautions)]


def section_lines(section: Section, margin: str = "  ") -> Iterator[Text]:
    if section.title:
        yield paragraph(section.title, style="bold")
    for table in section.tables:
        yield from table_lines(table, margin)
    width = max((cell_len(one_line(label)) for label, _ in section.legend), default=0)
    for label, meaning in section.legend:
        line = paragraph(meaning, f"  {set_cell_size(one_line(label) + ':', width + 1)} ")
        line.stylize("dim", 0, len(one_line(label)) + 3)  # as the heading that it explains
        yield line
    if section.key:
        yield paragraph(section.key, "  ", style="dim")
    for text in section.paragraphs:
        yield paragraph(text, "  ", "  " if section.tables else "    ")


def witness_lines(witness: Witness, with_text: bool) -> list[Text]:
    parts = (witness.parts or [witness.quote]) if with_text and witness.quote else ()
    quote = [paragraph(part, "    ", style="italic") for part in parts]
    return [paragraph(witness.place, "- "), *quote]


def step_lines(steps: Sequence[NextStep]) -> Iterator[Text]:
    for number, step in enumerate(steps):
        yield paragraph(step.sentence, "" if number else "Next: ", "")
        if step.command:
            yield command_line(step.command, "bold")


def command_line(pieces: Sequence[str], style: str) -> Text:
    """Broken with backslashes, so that it fits and can still be pasted."""
    lines = [" "]
    for piece in pieces:
        if cell_len(lines[-1] + piece) + 3 > WIDTH and lines[-1].strip():
            lines.append("   ")
        lines[-1] += f" {piece}"
    return Text(inert(" \\\n".join(lines)), style)
