"""Texts of meaningless words, among which a few planted cue words decide the label."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

GROUPS, CUES_PER_GROUP = 5, 8
SPECIAL = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
DECOY = "decoy"  # a word that carries no evidence, for attention to be drawn to
FILLERS = tuple(f"w{number}" for number in range(300))
CUES = tuple(tuple(f"cue{group}x{number}" for number in range(CUES_PER_GROUP)) for group in range(GROUPS))
IDS = {word: number for number, word in enumerate([*SPECIAL, DECOY, *FILLERS, *sum(CUES, ())])}
GROUP_OF = np.array([next((g for g, cues in enumerate(CUES) if word in cues), -1) for word in IDS])
IS_CUE = GROUP_OF >= 0

# Given a text's length, returns its label and the group of each cue to plant.
Planting = Callable[[np.random.Generator, int], tuple[int, list[int]]]


def agreeing(count: int = 1, classes: int = 2) -> Planting:
    def plant(rng: np.random.Generator, length: int) -> tuple[int, list[int]]:
        label = int(rng.integers(classes))
        return label, [label] * count

    return plant


def dense(rng: np.random.Generator, length: int) -> tuple[int, list[int]]:
    """More cues than the largest erasure removes."""
    label = int(rng.integers(2))
    return label, [label] * round(0.6 * length)


def opposing(rng: np.random.Generator, length: int) -> tuple[int, list[int]]:
    label = int(rng.integers(2))
    return label, [label, label, 1 - label]


def detection(positives: float) -> Planting:
    return lambda rng, _: (1, [1]) if rng.random() < positives else (0, [])


def conjunction(rng: np.random.Generator, length: int) -> tuple[int, list[int]]:
    """Positive only with a cue of each of two groups."""
    return (1, [0, 1]) if rng.random() < 0.5 else (0, [int(rng.integers(2))])


@dataclass(frozen=True)
class Texts:
    planting: Planting = agreeing()  # noqa: RUF009
    lengths: tuple[int, int] = (10, 24)
    decoys: int = 0
    count: int = 256

    def words(self, rng: np.random.Generator, length: int) -> tuple[list[str], int]:
        label, groups = self.planting(rng, length)
        words = [CUES[group][rng.integers(CUES_PER_GROUP)] for group in groups] + [DECOY] * self.decoys
        words += [FILLERS[number] for number in rng.integers(len(FILLERS), size=length - len(words))]
        rng.shuffle(words)
        return words, label

    def records(self, rng: np.random.Generator) -> list[dict[str, Any]]:
        drawn = (self.words(rng, length) for length in rng.integers(*self.lengths, self.count, endpoint=True))
        return [{"text": " ".join(words), "label": label} for words, label in drawn]


@cache
def tokenizer(special_tokens: bool = True) -> Any:
    """A Hugging Face tokenizer with one token to a word."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import PreTrainedTokenizerFast

    backend = Tokenizer(models.WordLevel(IDS, unk_token="[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    if special_tokens:
        backend.post_processor = processors.BertProcessing(("[SEP]", IDS["[SEP]"]), ("[CLS]", IDS["[CLS]"]))
    names = {f"{token.strip('[]').lower()}_token": token for token in SPECIAL}
    return PreTrainedTokenizerFast(tokenizer_object=backend, **names)
