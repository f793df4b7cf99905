"""One record to a line: a text with a label or a number beside it, or else plain text."""

import re
from collections.abc import Iterator

from auditor._data.formats.format import DataFile, Format
from auditor._data.formats.plain import WHOLE_LINE, filled_lines, read_plain
from auditor._data.formats.table import Row, Table
from auditor._data.formats.text_file import TextFile
from auditor._data.profile import is_number
from auditor._util.errors import AuditError

_LABEL_WORD = re.compile(r"pos|neg|neu|positive|negative|neutral|spam|ham|true|false|\w+[_:]\w+", re.IGNORECASE)
_LAST_LABEL = re.compile(r"(?:@([\w-]{1,40})| (-1|[0-4]))\s*$")
_COMMON_WORD = re.compile(r"(?i:an?|the|i|it|we|you|s?he|they|this|that|my|is|do|can|wh\w+|how)")
_MOST_LABELS = 200


def _read(data: DataFile) -> Table:
    """Plain text, unless every line starts with a label or a line number, or ends with a label."""
    file, given = data.text, data.given
    words: set[str] = set()
    endings: set[str | None] = set()
    total = numbers = first_other = 0
    for number, line in filled_lines(file):
        word = line.split(None, 1)[0][:100]
        total += 1
        if is_number(word):
            numbers += 1
        else:
            first_other = first_other or number
        if len(words) <= _MOST_LABELS:
            words.add(word)
        if None not in endings and len(endings) <= _MOST_LABELS:
            endings.add(_split_last_label(line)["label"])
    most = min(_MOST_LABELS, max(2, total / 2)) if total > 1 else 0
    if numbers == total > 1:
        return _split_first_word(file, "label" if len(words) <= most or len(words) < min(total, _MOST_LABELS) else "id")
    if len(words) <= most and numbers >= 0.9 * total > 0:
        raise AuditError(
            f"{file.name}, line {first_other} does not start with a label, as the other lines do. "
            f"Fix that line, or read each line whole with --text-field {WHOLE_LINE}."
        )
    if len(words) <= most and all(map(_LABEL_WORD.fullmatch, words)):
        return _split_first_word(file, "label")
    if None not in endings and 1 < len(endings) <= most:
        return Table(
            f"lines of text and label, {file.encoding_in_words}",
            ["text", "label"],
            lambda: (_split_last_label(line) for _, line in filled_lines(file)),
        )
    if "2" in given:
        return _split_first_word(file, "label")
    if 1 < len(words) <= min(_MOST_LABELS, total / 5) and not given and _stand_apart(words, file):
        raise AuditError(
            f"Every line of {file.name} starts with one of {len(words)} words. "
            f"If they are labels, add --text-field 2; if they belong to the text, --text-field {WHOLE_LINE}.",
            quote=", ".join(sorted(words)[:5]),
        )
    return read_plain(file)


def _stand_apart(first_words: set[str], file: TextFile) -> bool:
    """Whether the first words look unlike the start of a sentence, and unlike the other words."""
    lines = [line[:1000].split() for line in file.head if line.strip()]
    if any(map(_COMMON_WORD.fullmatch, first_words)) or any(len(words) < 2 for words in lines):
        return False
    sentences = sum(words[0].istitle() and words[1].islower() for words in lines)
    reused = sum(not first_words.isdisjoint(words[1:]) for words in lines)
    return max(sentences, reused) < len(lines) / 2


def _split_last_label(line: str) -> Row:
    match = _LAST_LABEL.search(line, max(0, len(line) - 100))
    return {"text": line[: match.start()], "label": match[1] or match[2]} if match else {"text": line, "label": None}


def _split_first_word(file: TextFile, role: str) -> Table:
    def rows() -> Iterator[Row]:
        for _, line in filled_lines(file):
            word, *text = line.split(None, 1)
            yield {role: word, "text": text[0] if text else ""}

    return Table(f"lines of {role} and text, {file.encoding_in_words}", [role, "text"], rows)


FORMAT = Format(_read)
