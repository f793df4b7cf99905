"""One audit for a terminal."""

import sys
from collections.abc import Sequence

from rich.text import Text

from auditor._render.formats.terminal.heatmap import heatmap_lines
from auditor._render.formats.terminal.layout import opening, section_lines, step_lines, witness_lines
from auditor._render.formats.terminal.lines import labelled, paragraph, printed
from auditor._render.formats.terminal.screen import Screen
from auditor._render.plain_text import inert
from auditor._render.sections.audit import Account
from auditor._render.sections.witnesses import Witness


def of_audit(account: Account, saved_in: str | None = None, details: bool = False, show_text: bool = False) -> str:
    """One screen, unless the details are asked for. Only a person is shown the data's text unasked."""
    with_text = show_text or (sys.stdout is not None and sys.stdout.isatty())
    return _in_detail(account, saved_in, with_text) if details else printed(Screen(account, with_text).blocks())


def _in_detail(account: Account, saved_in: str | None, with_text: bool) -> str:
    said, drawn = account.overview.headline, account.drawing
    notes = account.private_notes if with_text else account.overview.notes
    evidence = [line for each in said.witnesses for line in witness_lines(each, with_text)]
    evidence += [Text(inert(f"  To see them all: {account.overview.to_see_witnesses}"), "dim")] if evidence else []
    facts = labelled([*account.short_facts(), *([("Report", saved_in)] if saved_in else [])])
    return printed(
        [
            opening(said.verdict, said.answer, said.warnings),
            map(paragraph, said.reasons),
            heatmap_lines(drawn, with_text) if drawn else (),
            evidence,
            *map(section_lines, filter(None, [account.glance.section()])),
            [paragraph(said.passed), *step_lines(said.next_steps)],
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
        [*witness_lines(each, True), *([paragraph(each.edited, "  Edited: ")] if each.edited else [])]
        for each in witnesses
    ]
    return printed(blocks or [[Text("This report has no witnesses.")]])
