"""Words to put in a candidate's place, which show what any edit of that size does."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from math import log

import numpy as np

from auditor._engine.shortcuts.bench import Edit, Host
from auditor._engine.shortcuts.heatmaps import Alone
from auditor._engine.shortcuts.patterns import Part, spans_of
from auditor._util.splices import removal

_NEAREST = 16


class Harmless:
    def __init__(self, alone: Alone, counts: Counter[Part], suspects: Collection[Part]) -> None:
        """They are the half of the words whose reading alone is the most ordinary, if the model reads lone words."""
        self._counts, self._tokens = counts, dict(zip(alone.words, alone.tokens.tolist(), strict=True))
        words = [word for word in alone.words if word.text.isalpha()] or [
            word for word in counts if word.text.isalnum()
        ]
        apart: dict[Part, float] = dict.fromkeys(words, 0.0)
        if alone.words:
            middle = np.median(alone.margins, axis=0)
            apart |= dict(zip(alone.words, np.abs(alone.margins - middle).max(axis=1).tolist(), strict=True))
        ordinary = np.median([apart[word] for word in words] or [0])
        self._words = [word for word in words if apart[word] <= ordinary and word not in suspects] or words or [*counts]
        self._known = set(self._words)
        self._sizes = np.array([self._size(word) for word in self._words])
        self._like = cache(self._nearest)

    def instead_of(self, part: Part, draw: float) -> str:
        """As many words, each about as common as its own, and of as many tokens."""
        choices = [self._like(Part(part.segment, word)) for word in part.words]
        chosen = [own[(int(draw * len(own)) + number) % len(own)] for number, own in enumerate(choices)]
        return (" " if " " in part.text else "").join(chosen)

    def removing_like(self, edit: Edit, parts: Sequence[Part]) -> Edit:
        """Takes as many other words out of the same text: harmless ones first, and those about as common."""
        host, splices = edit.host, []
        for segment in {part.segment for part in parts}:
            text, gone = host.texts[segment], [each for each in edit.splices if each.segment == segment]
            count = sum(len(Part(segment, text[each.start : each.end].strip()).words) for each in gone)
            common = self._size(next(part for part in parts if part.segment == segment))[0]
            others = [
                (word not in self._known, abs(self._size(word)[0] - common), span)
                for span in _read(host, segment)
                if not any(each.start < span[1] and span[0] < each.end for each in gone)
                for word in [Part(segment, text[span[0] : span[1]])]
            ]
            splices += [removal(text, segment, span) for *_, span in sorted(others)[:count]]
        return Edit(host, splices)

    def _size(self, word: Part) -> tuple[float, float]:
        return log(1 + self._counts[word]), self._tokens.get(word, 1)

    def _nearest(self, word: Part) -> list[str]:
        apart = np.abs(self._sizes - self._size(word)) @ (1, 2)  # a token more counts as much as seven times rarer
        apart += [100 * (other.segment != word.segment) for other in self._words]
        return [self._words[at].text for at in np.argsort(apart, kind="stable")[:_NEAREST]]


def _read(host: Host, segment: int) -> list[tuple[int, int]]:
    units = [(unit.start, unit.end) for unit in host.example.units if unit.segment == segment]
    return units or spans_of(host.texts[segment])
