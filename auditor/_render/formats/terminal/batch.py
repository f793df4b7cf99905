"""A batch for a terminal."""

from auditor._render.formats.terminal.layout import opening, section_lines
from auditor._render.formats.terminal.lines import labelled, paragraph, printed
from auditor._render.sections.batch import Batch


def of_batch(batch: Batch, saved_in: str | None = None) -> str:
    return printed(
        [
            opening(batch.verdict, batch.answer, batch.warnings),
            map(paragraph, batch.reasons),
            section_lines(batch.table, margin=""),
            *map(section_lines, batch.sections),
            labelled(batch.short_facts(saved_in)),
        ]
    )
