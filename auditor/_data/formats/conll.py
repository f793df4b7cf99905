"""CoNLL: a word and its tags on each line, and a blank line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from auditor._data.formats.format import DataFile, Format
from auditor._data.formats.table import Row, Table
from auditor._data.limits import MAX_RECORD_CHARACTERS, too_long
from auditor._data.names import KNOWN, plain_name
from auditor._data.profile import word_count
from auditor._util.errors import AuditError
from auditor._util.wording import counted

_TAG = re.compile(r"[BIESLU][-_].+|[A-Z$_-]+|[^\w\s]+")
_CELL = re.compile(r"[^ \t\r\n]+")  # a word may be a space of another kind
_COMMENT = re.compile(r"-DOCSTART-|# ?[\w.]+(?: \w+)? ?[=:] |# (?:id|newdoc|newpar)\b")
_UNIVERSAL_WIDTH = 10  # CoNLL-U: a number, the word, its lemma, its tag, and more

Line = tuple[int, list[str]]


def _sentences(lines: Iterable[str], name: str) -> Iterator[list[Line]]:
    sentence: list[Line] = []
    size = 0
    for number, line in enumerate(lines, 1):
        if not line.strip():
            if sentence:
                yield sentence
            sentence, size = [], 0
        elif sentence or not _COMMENT.match(line):
            if (size := size + len(line)) > MAX_RECORD_CHARACTERS:
                raise too_long(f"{name}, the sentence at line {number}")
            cells = line.rstrip("\r\n").split("\t") if line.count("\t") == _UNIVERSAL_WIDTH - 1 else _CELL.findall(line)
            sentence.append((number, cells))
    if sentence:
        yield sentence


def _word_and_tag(cells: list[str]) -> tuple[str, str]:
    return (cells[1], cells[3]) if len(cells) == _UNIVERSAL_WIDTH else (cells[0], cells[-1])


def _width(sentences: list[list[Line]]) -> int | None:
    """None unless they are CoNLL."""
    lines = [cells for sentence in sentences for _, cells in sentence]
    if len(sentences) < 2 or len(lines) < 2 * len(sentences) or all(plain_name(cell) in KNOWN for cell in lines[0]):
        return None
    ((width, count),) = Counter(map(len, lines)).most_common(1)
    if width < 2 or count < 0.95 * len(lines):
        return None
    words, tags = zip(*(_word_and_tag(cells) for cells in lines if len(cells) == width), strict=True)
    are_tags = Counter(tags).most_common(1)[0][0] in ("O", "o") or all(map(_TAG.fullmatch, tags))
    are_words = sum(map(word_count, words)) < 2 * len(words) and 2 * sum(map(str.isdecimal, words)) < len(words)
    return width if are_tags and are_words else None


def _read(data: DataFile) -> Table | None:
    file = data.text
    if all(map(str.strip, file.head)) or (width := _width(list(_sentences(file.head, file.name)))) is None:
        return None

    def rows() -> Iterator[Row]:
        for sentence in _sentences(file.lines(), file.name):
            for number, cells in sentence:
                if len(cells) != width:
                    raise AuditError(
                        f"{file.name}, line {number} has {counted(len(cells), 'cell')}, and the other lines of this "
                        f"CoNLL file have {width}. Fix that line: it needs one word, with no space in it, and its tags."
                    )
            # CoNLL-U also lists contractions, as 1-2, and words that are only implied, as 1.1.
            words = [_word_and_tag(cells) for _, cells in sentence if width != _UNIVERSAL_WIDTH or cells[0].isdecimal()]
            yield {"tokens": [word for word, _ in words], "tags": [tag for _, tag in words]}

    return Table(f"CoNLL, {file.encoding_in_words}", ["tokens", "tags"], rows)


FORMAT = Format(_read)
