"""The words that a built-in model knows."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from auditor._nets.pooled import UNKNOWN
from auditor._util.seeds import digest
from auditor._util.words import word_spans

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
    """With `buckets`, other words share that many further ids, so that a rare word still matches itself."""

    def __init__(self, words: Sequence[str], buckets: int = 0) -> None:
        self._buckets = buckets
        self.unknown_ids = range(len(words), len(words) + buckets) if buckets else range(UNKNOWN, UNKNOWN + 1)
        self._ids = {word: number for number, word in enumerate(words)}

    def __call__(self, word: str) -> int:
        form = normal_form(word)
        if form in self._ids or not self._buckets:
            return self._ids.get(form, UNKNOWN)
        return self.unknown_ids[int.from_bytes(digest(form)) % self._buckets]
