"""The words that the user expects to matter."""

import os
from collections.abc import Iterable

from auditor._config.word_lists import read_word_list, word_list
from auditor._engine.shortcuts.heatmaps import IsExpected
from auditor._engine.shortcuts.patterns import Pattern, words_of
from auditor._util.errors import AuditError

Expected = str | os.PathLike[str] | Iterable[str] | None


def expecting(expected: Expected) -> IsExpected:
    """A phrase is expected if it holds a listed one. A pair is if both its parts are, or if it is listed as shown."""
    if expected is None:
        return lambda pattern: False
    if isinstance(expected, str | os.PathLike):
        lines = read_word_list(os.fspath(expected), "the list of expected words")
    else:
        given = list(expected) if isinstance(expected, Iterable) else [expected]
        if not all(isinstance(line, str) for line in given):
            raise AuditError("expected takes the path of a list of words, or a list of strings.")
        if not (lines := word_list(given, "expected")):
            raise AuditError("The list `expected` has no words. Name some, or leave it out.")
    listed = {_folded(phrase) for line in lines for phrase in line}

    def holds_one(text: str) -> bool:
        words = _folded(text)
        return any(words[start:end] in listed for end in range(len(words) + 1) for start in range(end))

    def is_expected(pattern: Pattern) -> bool:
        return _folded(str(pattern)) in listed or all(holds_one(part.text) for part in pattern.parts)

    return is_expected


def _folded(text: str) -> tuple[str, ...]:
    return tuple(words_of(text.casefold()))
