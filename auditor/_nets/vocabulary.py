"""The words that a built-in model knows."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from auditor._nets.pooled import UNKNOWN
from auditor._words import word_spans

RESERVED = ("<pad>", "<unk>")


def normal_form(word: str) -> str:
    return unicodedata.normalize("NFC", word).lower().replace("’", "'")


def words_of(text: str) -> list[str]:
    return [normal_form(text[start:end]) for start, end in word_spans(text)]


def count_vocabulary(texts: Iterable[Sequence[str]], min_count: int, max_size: int) -> list[str]:
    counts = Counter(word for words in texts for word in words)
    frequent = sorted((word for word in counts if counts[word] >= min_count), key=lambda w: (-counts[w], w))
    return [*RESERVED, *frequent[:max_size]]


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self._ids = {word: number for number, word in enumerate(words)}

    def __call__(self, word: str) -> int:
        return self._ids.get(normal_form(word), UNKNOWN)
