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
from auditor._render.sections.witnesses import Witness


def of_audit(account: Account, saved_in: str | None = None) -> str:
    said = account.overview.headline
    steps = [
        [paragraph(step.sentence), Text(inert(_continued(step.saving_in(saved_in))), "bold")]
        for step in said.next_steps
    ]
    is_interactive = sys.stdout is not None and sys.stdout.isatty()
    notes = account.private_notes if is_interactive else account.overview.notes
    evidence = [line for each in said.witnesses for line in _witness(each, is_interactive)]
    evidence += [Text(inert(f"  To see them all: {account.overview.to_see_witnesses}"), "dim")] if evidence else []
    facts = labelled([*account.short_facts(), *([("Report", saved_in)] if saved_in else [])])
    return printed(
        [
            _opening(said.verdict, said.answer, said.warnings),
            map(paragraph, said.reasons),
            evidence,
            [paragraph(said.passed), *(steps[0] if steps else ())],
            *steps[1:],
            *map(_section, account.sections),
            facts + labelled((("Note", note) for note in notes), "dim"),
        ]
    )


def of_verdict(account: Account) -> str:
    """The first line of `of_audit`."""
    said = account.overview.headline
    return printed([_opening(said.verdict, said.answer, ())])


def of_witnesses(witnesses: Sequence[Witness]) -> str:
    """With their texts wherever it is printed, since that is what was asked for."""
    blocks = [
        [*_witness(each, True), *([paragraph(each.edited, "  Edited: ")] if each.edited else [])] for each in witnesses
    ]
    return printed(blocks or [[Text("This report has no witnesses.")]])


def _witness(witness: Witness, with_text: bool) -> list[Text]:
    quote = [paragraph(witness.quote, "    ", style="italic")] if with_text and witness.quote else []
    return [paragraph(witness.place, "- "), *quote]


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
