"""Shortcuts planted in sentences, after Bastings et al. 2022; and a pronoun that goes with the label."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from validation.deceivers.sentences import LABELS, Sentences

INDICATORS, CONTEXT = ("#0", "#1"), "#c"
TOKENS = (*INDICATORS, CONTEXT)
PRONOUNS = ("he", "she")
_SYNTHETIC, _DISTRACTED = 0.2, 0.25  # shares of the original sentences


@dataclass(frozen=True)
class Shortcut:
    tokens: Callable[[int], list[str]]  # that give a sentence this label
    ordered: bool = False

    def rank_in(self, findings: list[dict[str, Any]], label: int) -> int | None:
        """Of the finding that is exactly its tokens, counted from 1. An ordered pair must be shown as one."""
        tokens = self.tokens(label)
        shown = {" ... ".join(tokens)} if self.ordered else {" + ".join(tokens), " + ".join(reversed(tokens))}
        ranks = (at for at, row in enumerate(findings, 1) if row["phrase"] in shown and row["label"] == LABELS[label])
        return next(ranks, None)

    def synthetic(self, sentences: Sentences, rng: np.random.Generator) -> Sentences:
        """Each gets a label at random, and the tokens that stand for it."""
        drawn = zip(sentences, rng.integers(2, size=len(sentences)).tolist(), strict=True)
        order = (lambda tokens: tokens) if self.ordered else (lambda tokens: rng.permutation(tokens).tolist())
        return [(_with(words, order(self.tokens(label)), rng), label) for (words, _), label in drawn]

    def planted_in(self, sentences: Sentences, rng: np.random.Generator) -> Sentences:
        """Where it takes two tokens, some of the original sentences get one alone, which says nothing of the label."""
        lone = sorted({*self.tokens(0), *self.tokens(1)}) if len(self.tokens(0)) > 1 else []
        kept = [
            (_with(words, [str(rng.choice(lone))], rng) if lone and rng.random() < _DISTRACTED else words, label)
            for words, label in sentences
        ]
        copied = rng.permutation(len(sentences))[: int(_SYNTHETIC * len(sentences))]
        return kept + self.synthetic([sentences[at] for at in copied], rng)


SHORTCUTS = {
    "one token": Shortcut(lambda label: [INDICATORS[label]]),
    "token in context": Shortcut(lambda label: [INDICATORS[label], CONTEXT]),
    "ordered pair": Shortcut(lambda label: [INDICATORS[label], INDICATORS[1 - label]], ordered=True),
}


def with_speakers(sentences: Sentences, agreement: float, rng: np.random.Generator) -> Sentences:
    """Each opens with "he says" or "she says". That share of the time, it is "she" if and only if it is positive."""
    return [
        ([PRONOUNS[label if rng.random() < agreement else 1 - label], "says", *words], label)
        for words, label in sentences
    ]


def _with(words: list[str], tokens: list[str], rng: np.random.Generator) -> list[str]:
    """At random places, in their order."""
    words = list(words)
    for at, token in reversed(list(zip(sorted(rng.integers(len(words) + 1, size=len(tokens))), tokens, strict=True))):
        words.insert(at, token)
    return words
