"""A search for shortcuts, for a terminal. Only an interactive one is shown the witnesses' texts."""

import sys
from collections.abc import Iterator, Sequence

from rich.text import Text

from auditor._render.formats.terminal.lines import labelled, paragraph, printed, warnings
from auditor._render.formats.terminal.tables import table_lines
from auditor._render.sections import shortcuts as said
from auditor._render.sections.blocks import Row, Table
from auditor._results.shortcuts import Finding, Search

_WITH_WITNESSES = 3  # findings
_MARKS = {"": "{}", "added": "[+{}+]", "removed": "[-{}-]"}


def of_shortcuts(search: Search, saved_in: str | None = None) -> str:
    others, expected = ([each for each in search.findings if each.expected == flag] for flag in (False, True))
    facts = [*said.facts(search), *([("Saved in", saved_in)] if saved_in else [])]
    return printed(
        [
            [paragraph(said.headline(search), style="bold"), *warnings(search.warnings)],
            map(paragraph, said.one_text(search)),
            _table(search, others, "What overrides the rest of a text"),
            _table(search, expected, "What you expect to"),
            labelled(((f"  {name}", text) for name, text in said.key(search) if search.findings), "dim"),
            (line for finding in others[:_WITH_WITNESSES] for line in _witness(finding)),
            [paragraph(said.advice(search))],
            labelled(facts) + labelled((("Note", note) for note in search.notes), "dim"),
        ]
    )


def _table(search: Search, findings: Sequence[Finding], title: str) -> Iterator[Text]:
    if not findings:
        return
    columns = {
        "phrase": [each.phrase for each in findings],
        "in": [said.where(search, each) for each in findings],
        "class": [each.label for each in findings],
        "added": [said.percent(each.inserting.value) for each in findings],
        "interval": [said.interval(each.inserting) for each in findings],
        "n": [str(each.inserting.n) for each in findings],
        "harmless": [said.percent(each.inserting.control) for each in findings],
        "one word": ["" if each.part_effect is None else said.percent(each.part_effect) for each in findings],
        "removed": [f"{round(own.value * own.n)}/{own.n}" if (own := each.removing) else "" for each in findings],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    numbers = range(list(shown).index("added"), len(shown))
    yield paragraph(title, style="bold")
    yield from table_lines(Table(list(shown), list(map(Row, zip(*shown.values(), strict=True))), numbers=numbers))


def _witness(finding: Finding) -> Iterator[Text]:
    witness = finding.witnesses[0]
    yield paragraph(f"{said.quoted(finding)}. {said.change(witness)}", "- ")
    if sys.stdout is not None and sys.stdout.isatty():
        for pieces in said.passages(witness):
            yield paragraph("".join(map(_marked, pieces)), "    ", style="italic")


def _marked(piece: said.Piece) -> str:
    words = piece.text.strip()
    return piece.text.replace(words, _MARKS[piece.edit].format(words), 1) if words else piece.text
