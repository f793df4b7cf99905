"""Streams a GloVe, fastText or word2vec text file, and keeps only the words asked for."""

import gzip
import io
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from pathlib import Path

import numpy as np

from auditor._nets.vocabulary import normal_form
from auditor._util.errors import AuditError, brief

_LONGEST_LINE = 1 << 20
_LINES_COMPARED = 50
_FORMAT = "Give a text file with a word and its numbers on each line, such as a GloVe .txt or a fastText .vec."


def read_vectors(path: Path, words: Sequence[str]) -> dict[str, np.ndarray]:
    """A word that the file has only in another case takes the first such vector."""
    try:
        return _wanted(_lines(path), set(words), path)
    except (OSError, EOFError, zlib.error) as error:
        raise AuditError(f"Cannot read {path} ({brief(error)}). Check the path, or fetch the file again.") from error


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    # Bytes split on ASCII spaces only, so a token keeps its no-break spaces and need not be valid UTF-8.
    with path.open("rb") as raw:
        if raw.peek(4).startswith(b"PK\x03\x04"):
            raise AuditError(f"{path} is a zip archive. Unpack it, and name the text file that it holds.")
        with gzip.open(raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw as file:
            # Latin-1 gives every byte back as it was; the wrapper is for its three kinds of line end.
            text = io.TextIOWrapper(file, "latin-1")
            for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE).encode("latin-1"), b""), 1):
                if not line.isspace():
                    yield number, line.removeprefix(b"\xef\xbb\xbf") if number == 1 else line


def _wanted(lines: Iterator[tuple[int, bytes]], words: set[str], path: Path) -> dict[str, np.ndarray]:
    number, line = next(lines, (0, b""))
    fields, stated = line.split(), None
    if len(fields) == 2 and all(field.isdigit() for field in fields):
        stated, width = map(int, fields)
        number, line = next(lines, (0, b""))
    else:
        width = _numbers_at_end(fields[1:])
    early = [(number, line), *islice(lines, _LINES_COMPARED)]
    _check_width(width, stated is not None, early, path)

    exact: dict[str, np.ndarray] = {}
    other_case: dict[str, np.ndarray] = {}
    count, last = 0, (number, line)
    for last in chain(early, lines):
        count += 1
        token = last[1].split(maxsplit=1)[0].decode(errors="replace")
        word = normal_form(token)
        found = exact if token == word else other_case
        # A token that is a space leaves its first number in the word's place.
        if word in words and word not in found and not _is_of_a_space(last[1], width):
            parts, vector = _parsed(*last, width, path)
            if parts == 1:  # "at home 0.1 ..." is not the vector of "at"
                found[word] = vector
    if not _is_of_a_space(last[1], width):
        _parsed(*last, width, path)  # a download that was cut off ends in mid-line
    if stated is not None and count < stated:
        raise AuditError(
            f"{path} has {count} vectors, and its first line promises {stated}. "
            "Fetch it again; if you shortened it on purpose, delete that line."
        )
    return other_case | exact


def _check_width(width: int, has_header: bool, early: Sequence[tuple[int, bytes]], path: Path) -> None:
    """With too small a width, every word would seem to be a phrase that ends in numbers, and none would match."""
    widths = Counter(_numbers_at_end(line.split()[1:]) for _, line in early)
    usual, count = max(widths.items(), key=lambda item: item[::-1])
    if usual and usual != width and (usual > width or has_header) and count > len(early) / 2:
        remedy = "Mend that line, or delete it."
        if has_header:
            raise AuditError(
                f"The first line of {path} promises {width} numbers per word, and they have {usual}. {remedy}"
            )
        raise AuditError(
            f"{path}, line {early[0][0]} has {width} numbers, and the lines after it have {usual}. {remedy}"
        )
    if not 0 < width <= _numbers_at_end(early[0][1].split()):
        raise AuditError(f"{path} does not hold word vectors as text. {_FORMAT}")


def _is_of_a_space(line: bytes, width: int) -> bool:
    return line[:1].isspace() and len(line.split()) == width


def _parsed(number: int, line: bytes, width: int, path: Path) -> tuple[int, np.ndarray]:
    """How many space-separated parts the line's token has, and its vector."""
    fields = line.split()
    try:
        vector = np.array([float(field) for field in fields[1:][-width:]])
    except ValueError:
        vector = np.zeros(0)
    if len(vector) < width or not np.isfinite(vector).all():
        raise AuditError(f"{path}, line {number} is not a word and {width} finite numbers. Mend it, or fetch it again.")
    return len(fields) - width, vector


def _numbers_at_end(fields: Iterable[bytes]) -> int:
    def is_number(field: bytes) -> bool:
        try:
            float(field)
        except ValueError:
            return False
        return True

    return len(list(takewhile(is_number, reversed(list(fields)))))
