"""What each column holds, counted over the whole file so that the order of the rows does not matter."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from auditor._data.formats.table import Row

MOST_CLASSES = 1000
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]{1,2}")
_NOT_WORDS = re.compile(r"""\{["']|\[[\[{]|[\d\W]+$|.{0,20}\d:\d\d:\d\d.{0,12}$""")  # JSON, numbers or a date
_ENOUGH = 400  # characters, to tell what a cell holds


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def word_count(text: str) -> int:
    """Roughly; two characters of a script without spaces count as a word."""
    text = text[:_ENOUGH]
    return len((text if text.isascii() else _UNSPACED.sub(" x ", text)).split())


@dataclass
class Profile:
    rows: int = 0
    filled: int = 0
    words: int = 0
    phrases: int = 0  # cells of several words
    lists: bool = False
    values: set[str] = field(default_factory=set)  # stops growing just past MOST_CLASSES

    @property
    def has_phrases(self) -> bool:
        return self.phrases > 0 and self.phrases >= self.filled / 4

    @property
    def is_prose(self) -> bool:
        return self.has_phrases and self.words >= 3 * self.filled

    @property
    def repeats(self) -> bool:
        """Whether it has few enough values to be a set of classes."""
        few = len(self.values) <= min(MOST_CLASSES, max(self.filled / 2, min(self.filled - 1, 10), 2))
        return few and self.filled > 0

    def add(self, value: Any) -> None:
        if isinstance(value, str):
            text = value[:_ENOUGH].strip()
            self.lists |= text.startswith(("['", '["'))
        elif isinstance(value, bytes) and b"\0" not in value[:_ENOUGH]:
            text = value[:_ENOUGH].decode("utf-8", "ignore").strip()
        elif isinstance(value, list) and all(isinstance(item, str) for item in value):
            text, self.lists = " ".join(value)[:_ENOUGH], True
        elif isinstance(value, int | float) and value == value:
            text = str(value)
        else:
            return
        if text:
            words = word_count(text)
            self.filled += 1
            self.words += words
            self.phrases += words > 1 and not _NOT_WORDS.match(text)
            if len(self.values) <= MOST_CLASSES:
                self.values.add(text[:100])


def profiles_of(rows: Iterable[Row], columns: Iterable[str]) -> dict[str, Profile]:
    profiles = {column: Profile() for column in columns}
    total = 0
    for row in rows:
        total += 1
        for column, value in row.items():
            profiles[column].add(value)
    for profile in profiles.values():
        profile.rows = total
    return profiles
