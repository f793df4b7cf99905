"""Candidates from counting: words, phrases and pairs that go with one class more than their own words explain."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit, rel_entr

from auditor._engine.shortcuts.corpus import Corpus
from auditor._engine.shortcuts.patterns import Candidate, Pattern

WORDS, PHRASES, PAIRS = 40, 16, 20  # taken from each list
LONGEST_PHRASE = 3
_FEWEST = 3  # texts of the class that have it
_PAIRED_WORDS = 4096  # the commonest
_PRIOR_TEXTS, _SUREST = 2, 0.98


@dataclass(frozen=True)
class _Tally:
    """For numbered things, the texts of each class that have them."""

    keys: np.ndarray  # number * classes + class, in order
    hits: np.ndarray
    totals: np.ndarray  # over all classes, by number
    classes: int

    @classmethod
    def of(cls, numbers: np.ndarray, owners: np.ndarray, corpus: Corpus) -> "_Tally":
        numbers, owners = np.divmod(np.unique(numbers * len(corpus) + owners), len(corpus))
        classes = int(corpus.classes.max()) + 1
        keys, hits = np.unique(numbers * classes + corpus.classes[owners], return_counts=True)
        return cls(keys, hits, np.bincount(numbers), classes)

    @cached_property
    def common(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The numbers, classes and hits of the entries that have enough."""
        enough = self.hits >= _FEWEST
        return *np.divmod(self.keys[enough], self.classes), self.hits[enough]

    def at(self, numbers: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The hits and totals of entries that exist."""
        return self.hits[np.searchsorted(self.keys, numbers * self.classes + labels)], self.totals[numbers]


def associated(corpus: Corpus) -> list[Candidate]:
    if len(np.unique(corpus.classes)) < 2:
        return []
    prior = np.bincount(corpus.classes) / len(corpus)
    words = _Tally.of(corpus.words, corpus.owners, corpus)
    return [*_words(corpus, words, prior), *_phrases(corpus, words, prior), *_pairs(corpus, words, prior)]


def _words(corpus: Corpus, words: _Tally, prior: np.ndarray) -> Iterator[Candidate]:
    numbers, labels, hits = words.common
    totals, chance = words.totals[numbers], prior[labels]
    evidence = _evidence(hits, totals, chance)
    # A backdoor is in few texts, which gives it little evidence beside common words. But they all have one class.
    purity = logit((hits + _PRIOR_TEXTS * chance) / (totals + _PRIOR_TEXTS)) - logit(chance)
    for at in dict.fromkeys([*_best(evidence, WORDS), *_best(purity, WORDS)]):
        yield Candidate(Pattern.of(corpus.vocabulary[numbers[at]]), int(labels[at]), corpus.name, float(evidence[at]))


def _phrases(corpus: Corpus, shorter: _Tally, prior: np.ndarray) -> Iterator[Candidate]:
    segments = np.array([word.segment for word in corpus.vocabulary])[corpus.words]
    texts, starting = corpus.owners * 2 + segments, corpus.words  # the shorter phrase that starts at each place
    for length in range(2, LONGEST_PHRASE + 1):
        is_common = np.append(shorter.totals >= _FEWEST, False)[starting]
        places = np.flatnonzero(is_common[:-1] & is_common[1:] & (texts[:-1] == texts[1:]))
        if not len(places):
            return
        both = starting[places] * len(shorter.totals) + starting[places + 1]
        _, firsts, numbers = np.unique(both, return_index=True, return_inverse=True)
        tally = _Tally.of(numbers, corpus.owners[places], corpus)
        own, labels, hits = tally.common
        where = places[firsts[own]]
        parts = [shorter.at(starting[where + step], labels) for step in (0, 1)]
        evidence = _beyond_parts(hits, tally.totals[own], parts, prior[labels])
        for at in _best(evidence, PHRASES):
            pattern = Pattern.of(corpus.phrase_at(where[at], length))
            yield Candidate(pattern, int(labels[at]), corpus.name, float(evidence[at]))
        shorter, starting = tally, np.full(len(starting), -1)
        starting[places] = numbers


def _pairs(corpus: Corpus, words: _Tally, prior: np.ndarray) -> Iterator[Candidate]:
    common = np.argsort(-words.totals, kind="stable")[: min(_PAIRED_WORDS, int((words.totals >= _FEWEST).sum()))]
    size, places = len(common), np.full(len(words.totals), -1)
    places[common] = np.arange(size)
    later, total, found = ~np.tri(size, dtype=bool), np.zeros((size, size), np.int32), []
    for label in np.unique(corpus.classes):
        before = np.zeros((size, size), np.int32)  # the texts in which one word first comes before another does
        for owner in np.flatnonzero(corpus.classes == label):
            own = places[corpus.words[corpus.starts[owner] : corpus.starts[owner + 1]]]
            own = np.fromiter(dict.fromkeys(own[own >= 0].tolist()), np.int64)
            before.ravel()[(own[:, None] * size + own)[later[: len(own), : len(own)]]] += 1
        total += before
        first, second = np.nonzero(before >= _FEWEST)
        found.append((first, second, np.full(len(first), label), before[first, second], before[second, first]))
    first, second, labels, forward, backward = map(np.concatenate, zip(*found, strict=True))
    parts = [words.at(common[each], labels) for each in (first, second)]
    in_order, either = total[first, second], total[first, second] + total[second, first]
    for ordered, hits, totals in ((True, forward, in_order), (False, forward + backward, either)):
        evidence = _beyond_parts(hits, totals, parts, prior[labels])
        for at in _best(evidence, PAIRS):
            pair = (corpus.vocabulary[common[each[at]]] for each in (first, second))
            yield Candidate(Pattern.of(*pair, ordered=ordered), int(labels[at]), corpus.name, float(evidence[at]))


def _beyond_parts(
    hits: np.ndarray, totals: np.ndarray, parts: list[tuple[np.ndarray, np.ndarray]], chance: np.ndarray
) -> np.ndarray:
    """Against the share of the class in the texts that have a part without the whole."""
    alone = [(own - hits + _PRIOR_TEXTS * chance) / (every - totals + _PRIOR_TEXTS) for own, every in parts]
    return _evidence(hits, totals, np.maximum(chance, np.minimum(np.max(alone, axis=0), _SUREST)))


def _evidence(hits: np.ndarray, totals: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """The binomial log-likelihood ratio; 0 where the class is no commoner than chance."""
    share = hits / totals
    return totals * (rel_entr(share, chance) + rel_entr(1 - share, 1 - chance)) * (share > chance)


def _best(scores: np.ndarray, most: int) -> list[int]:
    return [at for at in np.argsort(-scores, kind="stable")[:most].tolist() if scores[at] > 0]
