"""For a terminal: 80 columns, and as clear without colour as with it."""

import sys
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.text import Text

from auditor._render.formats.terminal.lines import STYLES, WIDTH, labelled, paragraph, printed, warnings
from auditor._render.formats.terminal.tables import table_lines
from auditor._render.plain_text import inert
from auditor._render.sections.audit import Account
from auditor._render.sections.batch import Batch
from auditor._render.sections.blocks import Section


def of_audit(account: Account, saved_in: str | None = None) -> str:
    said = account.overview.headline
    onward = [paragraph(said.passed)]
    if step := said.next_step:
        onward += [paragraph(step.sentence), Text(inert(_continued(step.saving_in(saved_in))), "bold")]
    notes = account.private_notes if sys.stdout is not None and sys.stdout.isatty() else account.overview.notes
    facts = labelled([*account.short_facts(), *([("Report", saved_in)] if saved_in else [])])
    return printed(
        [
            _opening(said.verdict, said.answer, said.warnings),
            map(paragraph, said.reasons),
            onward,
            *map(_section, account.sections),
            facts + labelled((("Note", note) for note in notes), "dim"),
        ]
    )


def of_batch(batch: Batch, saved_in: str | None = None) -> str:
    return printed(
        [
            _opening(batch.verdict, batch.answer, batch.warnings),
            map(paragraph, batch.reasons),
            _section(batch.table, margin=""),
            *map(_section, batch.sections),
            labelled(batch.short_facts(saved_in)),
        ]
    )


def _opening(verdict: str, answer: str, cautions: Sequence[str]) -> list[Text]:
    return [paragraph(answer, f"{verdict.upper()}: ", "", f"bold {STYLES[verdict]}"), *warnings(cautions)]


def _section(section: Section, margin: str = "  ") -> Iterator[Text]:
    if section.title:
        yield paragraph(section.title, style="bold")
    for table in section.tables:
        yield from table_lines(table, margin)
    if section.key:
        yield paragraph(section.key, "  ", style="dim")
    for text in section.paragraphs:
        yield paragraph(text, "  ", "  " if section.tables else "    ")


def _continued(pieces: list[str]) -> str:
    """A command broken with backslashes, so that it fits and can still be pasted."""
    lines = [" "]
    for piece in pieces:
        if cell_len(lines[-1] + piece) + 3 > WIDTH:
            lines.append("   ")
        lines[-1] += f" {piece}"
    return " \\\n".join(lines)
