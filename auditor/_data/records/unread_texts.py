"""Looks for a second text beside the one that was detected. A model of pairs would be audited on half its input."""

import re
from collections.abc import Collection
from itertools import islice

from auditor._data import names
from auditor._data.formats.table import Table
from auditor._data.names import plain_name
from auditor._data.profile import profiles_of
from auditor._data.records.columns import named, option_value, several_texts
from auditor._data.records.record import Fields
from auditor._util.wording import listed

_ROWS_TRIED = 1000
_MOST_NAMED = 5
_LAST_WORD = re.compile(r"[A-Z]?[a-z]+$|[A-Z]+$")
_COMPANIONS = names.BESIDE_TEXT | names.NEVER_LABEL | {"category"}


def unread_texts(table: Table, fields: Fields, notes: list[str], reserved: Collection[str]) -> tuple[str, ...]:
    """What --pair-field takes for each column of prose that is no usual companion of a text."""
    assert fields.text is not None
    columns = [
        column
        for column in table.columns
        if column not in (fields.text, fields.label, *reserved)
        and not re.search("label|rationale$", plain_name(column))
    ]
    if not columns:
        return ()
    sides = named(columns, names.PAIR_SIDES)
    # A name like these is worth reading on for, since the column may be empty in the first rows.
    rows = (row for row in table.rows_with(sides) if any(row.get(side) for side in sides)) if sides else ()
    found = profiles_of(islice(rows, _ROWS_TRIED), table.columns)
    if rivals := [c for c in sides if found[c].is_prose or (found[c].has_phrases and not found[c].repeats)]:
        first = [column for column in rivals[:1] if plain_name(column) in names.FIRST_SIDES]
        raise several_texts(table, list(dict.fromkeys([*first, fields.text, *rivals])))
    found = profiles_of(islice(table.rows_with(columns), _ROWS_TRIED), table.columns)
    prose = [column for column in columns if found[column].is_prose and not found[column].lists]
    if shown := [f"'{table.shown(column)}'" for column in prose[:_MOST_NAMED]]:
        notes.append(
            f"{listed(shown)} also {'holds text, and was' if len(shown) == 1 else 'hold text, and were'} not read. "
            f"For a pair, add --pair-field {option_value(table, prose[0])}."
        )
    return tuple(option_value(table, column) for column in prose if not _is_companion(column))


def _is_companion(column: str) -> bool:
    """By the last word of its name, as in `review_title` and `userName`."""
    last = _LAST_WORD.search(column)
    return plain_name(column) in _COMPANIONS or (last is not None and last[0].lower() in _COMPANIONS)
