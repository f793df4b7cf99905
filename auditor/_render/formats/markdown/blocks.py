"""Markdown in which users' text stays text."""

import re
from collections.abc import Iterable
from html import escape

from auditor._render.plain_text import inert
from auditor._render.sections.blocks import Cell, Fact, Row, Section, Table, Toned, text_of

_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|^[#+-](?=[# ])|(?<![^\W_])_|_(?![^\W_])")
# GitHub and GitLab turn these into mentions, references, links and emoji even when they are escaped.
_LINKED = re.compile(r"[@#!%:](?=[^\s\d])|[@#!](?=\d)|(?<=www)\.", re.IGNORECASE)


def joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(blocks) + "\n"


def folded_section(section: Section) -> str:
    return folded(section.title, "\n\n".join(section_blocks(section)))


def section_blocks(section: Section) -> list[str]:
    """Without its title."""
    legend = [fact_list(section.legend)] if section.legend else []
    paragraphs = [escaped(text) for text in (section.key, *section.paragraphs) if text]
    return [*map(table_of, section.tables), *legend, *paragraphs]


def table_of(table: Table) -> str:
    def cells(row: Row) -> list[str]:
        first, *rest = map(_cell, row.cells)
        return [f"\\* {first}" if row.required else first, *rest]

    lines = [list(map(escaped, table.headings)), ["---"] * len(table.headings), *map(cells, table.rows)]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines) if table.headings else ""
    remarks = (" ".join(cells(row)) for row in table.remarks)
    return "\n\n".join(filter(None, [escaped(table.caption), grid, *remarks]))


def _cell(cell: Cell) -> str:
    """With no colour, capitals make a verdict other than a pass stand out."""
    is_grave = isinstance(cell, Toned) and cell.text == cell.tone != "pass"
    return escaped(text_of(cell).upper() if is_grave else text_of(cell))


def quoted(facts: Iterable[Fact]) -> list[str]:
    return [f"> **{label}:** {escaped(fact)}" for label, fact in facts]


def fact_list(facts: Iterable[Fact]) -> str:
    return "\n".join(f"- **{escaped(label)}:** {escaped(fact)}" for label, fact in facts)


def folded(title: str, content: str) -> str:
    """The title is within HTML, where a backslash escapes nothing."""
    summary = _LINKED.sub(r"\g<0>&#8203;", escape(" ".join(inert(title).split()), quote=False))
    return f"<details>\n<summary>{summary}</summary>\n\n{content}\n\n</details>"


def code(command: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
    return f"{fence}sh\n{inert(command)}\n{fence}"


def escaped(text: str) -> str:
    """One line that renders as itself. A zero-width space is what stops a mention or a link."""
    plain = _MARKUP.sub(r"\\\g<0>", " ".join(inert(text).split()))
    return _LINKED.sub(r"\g<0>&#8203;", plain)
