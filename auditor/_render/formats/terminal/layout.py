"""The parts that an audit and a batch lay out alike."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from auditor._render.formats.terminal.lines import STYLES, paragraph, warnings
from auditor._render.formats.terminal.tables import table_lines
from auditor._render.sections.blocks import Section


def opening(verdict: str, answer: str, cautions: Sequence[str]) -> list[Text]:
    return [paragraph(answer, f"{verdict.upper()}: ", "", f"bold {STYLES[verdict]}"), *warnings(cautions)]


def section_lines(section: Section, margin: str = "  ") -> Iterator[Text]:
    if section.title:
        yield paragraph(section.title, style="bold")
    for table in section.tables:
        yield from table_lines(table, margin)
    if section.key:
        yield paragraph(section.key, "  ", style="dim")
    for text in section.paragraphs:
        yield paragraph(text, "  ", "  " if section.tables else "    ")
