"""One audit for a terminal."""

import sys
from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from auditor._render.formats.terminal.layout import opening, section_lines
from auditor._render.formats.terminal.lines import WIDTH, labelled, paragraph, printed
from auditor._render.plain_text import inert
from auditor._render.sections.audit import Account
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
            opening(said.verdict, said.answer, said.warnings),
            map(paragraph, said.reasons),
            evidence,
            [paragraph(said.passed), *(steps[0] if steps else ())],
            *steps[1:],
            *map(section_lines, account.sections),
            facts + labelled((("Note", note) for note in notes), "dim"),
        ]
    )


def of_verdict(account: Account) -> str:
    """The first line of `of_audit`."""
    said = account.overview.headline
    return printed([opening(said.verdict, said.answer, ())])


def of_witnesses(witnesses: Sequence[Witness]) -> str:
    """With their texts wherever it is printed, since that is what was asked for."""
    blocks = [
        [*_witness(each, True), *([paragraph(each.edited, "  Edited: ")] if each.edited else [])] for each in witnesses
    ]
    return printed(blocks or [[Text("This report has no witnesses.")]])


def _witness(witness: Witness, with_text: bool) -> list[Text]:
    quote = [paragraph(witness.quote, "    ", style="italic")] if with_text and witness.quote else []
    return [paragraph(witness.place, "- "), *quote]


def _continued(pieces: list[str]) -> str:
    """A command broken with backslashes, so that it fits and can still be pasted."""
    lines = [" "]
    for piece in pieces:
        if cell_len(lines[-1] + piece) + 3 > WIDTH:
            lines.append("   ")
        lines[-1] += f" {piece}"
    return " \\\n".join(lines)
