"""Texts with their classes, as numbered words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, reduce

import numpy as np

from auditor._engine.shortcuts.patterns import Part, Pattern, spans_of, words_of

Texts = Sequence[str]  # of one record


class Corpus:
    def __init__(self, name: str, texts: Sequence[Texts], classes: Sequence[int]) -> None:
        self.name, self.texts, self.classes = name, texts, np.array(classes, dtype=np.int64)
        numbers: list[dict[str, int]] = [{}, {}]
        self.vocabulary: list[Part] = []

        def numbered(segment: int, text: str) -> list[int]:
            words, known = words_of(text), numbers[segment]
            for word in words:
                if word not in known:
                    known[word] = len(self.vocabulary)
                    self.vocabulary.append(Part(segment, word))
            return [known[word] for word in words]

        rows = [[number for each in enumerate(own) for number in numbered(*each)] for own in texts]
        self._numbers = numbers
        self.starts = np.cumsum([0, *map(len, rows)])
        self.words = np.array([number for row in rows for number in row], dtype=np.int64)  # of all the texts in a row
        self.owners = np.repeat(np.arange(len(rows)), np.diff(self.starts))  # the text of each

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def counts(self) -> Counter[Part]:
        """The texts that have each word."""
        return Counter(dict(zip(self.vocabulary, np.diff(self._index[0]).tolist(), strict=True)))

    def phrase_at(self, at: int, length: int) -> Part:
        """As it is written there."""
        owner, segment = self.owners[at], self.vocabulary[self.words[at]].segment
        text, spans = self.texts[owner][segment], spans_of(self.texts[owner][segment])
        first = at - self.starts[owner] if segment == 0 else len(spans) - (self.starts[owner + 1] - at)
        return Part(segment, " ".join(text[spans[first][0] : spans[first + length - 1][1]].split()))

    def having(self, pattern: Pattern, label: int) -> Iterator[Texts]:
        """The texts of that class that have it."""
        starts, owners = self._index
        numbers = [self._numbers[segment].get(word) for segment, word in pattern.pieces]
        if numbers and None not in numbers:
            each = [owners[starts[number] : starts[number + 1]] for number in numbers if number is not None]
            shared = reduce(lambda some, other: np.intersect1d(some, other, assume_unique=True), each)
            texts = (self.texts[owner] for owner in shared[self.classes[shared] == label])
            yield from filter(pattern.is_in, texts)

    @cached_property
    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        """The texts of every word, one word after another; and where those of each start."""
        words, owners = np.divmod(np.unique(self.words * len(self) + self.owners), max(1, len(self)))
        return np.searchsorted(words, np.arange(len(self.vocabulary) + 1)), owners
