"""A user's list of words: a line is a word or phrase, or several with commas between them."""

import csv
import re
from collections.abc import Iterable

from auditor._util.encoding import decoded
from auditor._util.errors import AuditError
from auditor._util.paths import path_of

Lines = tuple[tuple[str, ...], ...]
_COMMENT = re.compile(r"#(\s|$)")  # "#tag" is a word
_OTHER_COMMAS = re.compile(r"[，、\t](?=(?:[^\"]*\"[^\"]*\")*[^\"]*$)")  # outside quotes
_LONGEST_LINE = 100_000


def read_word_list(name: str, what: str) -> Lines:
    """`what` tells the user which list it is."""
    try:
        text = decoded(content) if (content := path_of(name).read_bytes()) else ""
    except OSError as error:
        raise AuditError(f"Cannot read {what} {name}: {error.strerror}. Check the path.") from error
    except ValueError as error:
        raise AuditError(f"Cannot read {what} {name}: it is not plain text. Save it as UTF-8.") from error
    if not (lines := word_list(re.split("\r\n|\r|\n", text), name)):
        raise AuditError(f"There are no words in {what} {name}. Put a word, a phrase or a group on each line.")
    return lines


def word_list(lines: Iterable[str], name: str) -> Lines:
    found = (_members(line.strip(), f"{name}, line {number}") for number, line in enumerate(lines, 1))
    return tuple(dict.fromkeys(filter(None, found)))


def _members(line: str, place: str) -> tuple[str, ...]:
    if _COMMENT.match(line):
        return ()
    if len(line) > _LONGEST_LINE:
        raise AuditError(f"{place} is too long for a list of words. Check that it is the right file.")
    if len(line) == 1:  # even a comma or a quotation mark
        return (line,)
    cells = next(csv.reader([_OTHER_COMMAS.sub(",", line)], skipinitialspace=True), [])
    if line.count('"') % 2:
        raise AuditError(f'{place} has a quotation mark with no partner. Close it, or write it as "" inside quotes.')
    return tuple(dict.fromkeys(" ".join(cell.split()) for cell in cells if cell.strip()))
