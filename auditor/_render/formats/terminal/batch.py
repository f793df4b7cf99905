"""A batch for a terminal: one screen, unless the details are asked for."""

from dataclasses import replace

from auditor._render.formats.terminal.layout import opening, section_lines, step_lines
from auditor._render.formats.terminal.lines import labelled, paragraph, printed
from auditor._render.formats.terminal.screen import HEIGHT
from auditor._render.formats.terminal.tables import table_lines
from auditor._render.sections.batch import Batch
from auditor._render.sections.blocks import Section

_FEWEST_ROWS, _MOST_CHANGES = 5, 3


def of_batch(batch: Batch, saved_in: str | None = None, details: bool = False) -> str:
    """With as many of the best checkpoints as fit. Warnings and errors are never left out."""
    rows = len(batch.checkpoints) if details else min(len(batch.checkpoints), HEIGHT)
    while (text := _with_rows(batch, rows, saved_in, details)).count("\n") >= HEIGHT:
        if details or rows <= _FEWEST_ROWS:
            break
        rows -= 1
    return text


def _with_rows(batch: Batch, rows: int, saved_in: str | None, details: bool) -> str:
    best = {each.name for each in batch.ranked[:rows]}
    shown = [each for each in batch.checkpoints if each.name in best]
    table = list(table_lines(batch.lineup.table(shown, in_full=details), margin=""))
    if left_out := len(batch.checkpoints) - len(shown):
        table.append(paragraph(f"These are the best {len(shown)}. --details lists the other {left_out}."))
    table += section_lines(Section("", legend=list(batch.lineup.key(details))))
    errors = Section("Errors", paragraphs=[_without_code(error) for error in batch.errors])
    return printed(
        [
            opening(batch.verdict, batch.answer, batch.all_warnings),
            [
                *map(paragraph, batch.choice),
                *map(paragraph, batch.reasons if details or "pass" not in batch.counts else ()),
            ],
            table,
            section_lines(_shortened(batch.changed, details)) if batch.changed else (),
            section_lines(errors) if errors.paragraphs else (),
            step_lines([batch.next_step] if batch.next_step else []),
            labelled(batch.short_facts(saved_in)) + labelled(batch.notes, "dim")
            if details
            else [paragraph("--details adds intervals and what was audited; --html FILE writes a page.", style="dim")],
        ]
    )


def _shortened(changed: Section, details: bool) -> Section:
    if details or (more := len(changed.paragraphs) - _MOST_CHANGES) < 2:
        return changed
    return replace(changed, paragraphs=[*changed.paragraphs[:_MOST_CHANGES], f"--details lists {more} more."])


def _without_code(error: str) -> str:
    """That was printed when the error came."""
    first, *rest = error.split("\n\n")
    return f"{first}{' (See above.)' if rest else ''}"
