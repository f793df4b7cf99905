"""Candidates from the model itself, by the two cheapest heatmaps: each word alone, and the gradient."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from auditor._core.example import Example
from auditor._engine.shortcuts.bench import Bench, Host
from auditor._engine.shortcuts.corpus import Corpus
from auditor._engine.shortcuts.patterns import SENTENCE_MARKS, Candidate, Part, Pattern, words_of
from auditor._methods.gradient import gradients
from auditor._util.failures import ModelFailed, isolating

FROM_WORDS_ALONE, FROM_GRADIENTS = 160, 40
# What a cheap model gets, and a dear one:
_WORDS_ALONE, _GRADIENT_TOKENS = (20_000, 6000), (200_000, 12_000)
_FEWEST_IN_TRAINING = 3
_LONGEST_WORD = 30
IsExpected = Callable[[Pattern], bool]


@dataclass(frozen=True)
class Alone:
    """The model's reading of each word with no other beside it."""

    words: list[Part]
    margins: np.ndarray  # [words, classes]
    tokens: np.ndarray  # that each takes
    untried: int  # words for which there was no room


def each_word_alone(bench: Bench, hosts: Sequence[Host], corpora: Sequence[Corpus]) -> Alone:
    """A word's spelling tells nothing of how the held-out texts react, so their words are read too."""
    own = Counter(word for host in hosts for word in _vocabulary(host))
    further = (
        word for corpus in corpora for word, count in corpus.counts.most_common() if count >= _FEWEST_IN_TRAINING
    )
    every = list(dict.fromkeys([*(word for word, _ in own.most_common()), *further]))
    words, shortest = every[: _WORDS_ALONE[bench.is_dear]], min(hosts, key=lambda host: host.example.length)
    tokens, known = [], []

    def encoded() -> Iterator[Example | None]:
        for word in words:
            texts = [word.text if segment == word.segment else text for segment, text in enumerate(shortest.texts)]
            example = bench.reader.encode(shortest.example.record, texts)
            own_tokens = len(example.only(word.segment).content) if example else 0
            tokens.append(own_tokens)
            known.append(example is not None and example.unknown <= shortest.example.unknown * (len(texts) - 1))
            yield example if known[-1] else None

    before = bench.reader.left_out.copy()
    readings = list(bench.read("Reading each word alone", len(words), encoded()))
    bench.reader.left_out = before  # a model that needs more than one word has not failed on the data
    read = [at for at, reading in enumerate(readings) if reading]
    margins = np.array([each.margins for each in readings if each]).reshape(len(read), len(shortest.reading.margins))
    return Alone([words[at] for at in read], margins, np.array(tokens)[read], len(every) - len(words))


def strongest_alone(alone: Alone, labels: Sequence[int], is_expected: IsExpected) -> list[Candidate]:
    """The classes take turns, and so do the texts of a pair."""
    segments = np.array([word.segment for word in alone.words])
    ranked = [
        (rank, -alone.margins[at, label], label, at)
        for label in labels
        for own in (np.flatnonzero(segments == segment) for segment in np.unique(segments))
        for rank, at in enumerate(own[np.argsort(-alone.margins[own, label], kind="stable")][:2000].tolist())
    ]
    candidates = (Candidate(Pattern.of(alone.words[at]), label, "heatmap") for *_, label, at in sorted(ranked))
    return _first(candidates, FROM_WORDS_ALONE, is_expected)


def steepest(bench: Bench, hosts: Sequence[Host], is_expected: IsExpected) -> list[Candidate]:
    """By its norm and by its product with the input, since each misses the shortcuts of some models."""
    probe = bench.reader.probe
    if probe.traits.no_gradients or probe.traits.samples:
        return []
    spent = accumulate(host.example.length for host in hosts)
    hosts = [host for host, tokens in zip(hosts, spent, strict=True) if tokens <= _GRADIENT_TOKENS[bench.is_dear]]
    if not hosts:
        return []
    bench.progress.begin("Taking gradients", 1)
    examples = [each for each in probe.predict([host.example for host in hosts]) if isinstance(each, Example)]
    shares: dict[tuple[Part, int], list[tuple[float, float]]] = defaultdict(list)
    for example, found in zip(examples, isolating(examples, lambda some: gradients(probe, some)), strict=True):
        if not isinstance(found, ModelFailed):
            own = (np.nan_to_num(each / (np.abs(each).sum() or 1)) for each in (found.norm, found.times_input))
            for unit, *both in zip(example.units, *own, strict=True):
                shares[Part(unit.segment, unit.text), example.target.index].append(tuple(both))
    probe.forget()
    means = {key: np.sum(own, axis=0) / (len(own) + 1) for key, own in shares.items() if key[0].text.strip()}
    ranked = (sorted(means, key=lambda key: -means[key][way]) for way in (0, 1))
    lists = [(Candidate(Pattern.of(word), label, "heatmap") for word, label in keys) for keys in ranked]
    return [each for own in lists for each in _first(own, FROM_GRADIENTS, is_expected)]


def _vocabulary(host: Host) -> Iterable[Part]:
    """With "#1" and "10/10" whole as well as in pieces, since the model may know only the whole."""
    for segment, text in enumerate(host.texts):
        whole = (word.strip(SENTENCE_MARKS) for word in text.split())
        joined = [word for word in whole if 0 < len(word) <= _LONGEST_WORD and not word.isalpha()]
        words = dict.fromkeys([*words_of(text), *(word for word in joined if len(Part(0, word).words) == 1)])
        yield from (Part(segment, word) for word in words)


def _first(candidates: Iterable[Candidate], most: int, is_expected: IsExpected) -> list[Candidate]:
    """Those that are expected take no place from the others."""
    found: dict[bool, list[Candidate]] = {True: [], False: []}
    for candidate in candidates:
        found[is_expected(candidate.pattern)].append(candidate)
        if len(found[False]) == most:
            break
    return [*found[False], *found[True][: most // 4]]
