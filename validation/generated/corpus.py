"""A design's texts, as one padded array, with the part that each word was planted to play."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from validation.generated.design import LONG, Design

# A FAULTY word takes the place of the word that would have decided, and a GLARE is the decoy that outshines it.
SPECIAL, FILLER, DECOY, GLARE, CUE, OVERRIDE, FAULTY = range(7)
NO_CLASS, CLASSES, SYNONYMS, FILLERS = -1, 5, 4, 300
STRAY_CUES = 2  # where only fixed places count, these stand elsewhere

_VOCABULARY = [
    ("[PAD]", SPECIAL, NO_CLASS),
    ("[UNK]", SPECIAL, NO_CLASS),
    *((f"w{number}", FILLER, NO_CLASS) for number in range(FILLERS)),
    ("decoy", DECOY, NO_CLASS),
    ("glare", GLARE, NO_CLASS),
    *(
        (f"{name}{label}x{number}", role, label)
        for name, role in (("cue", CUE), ("override", OVERRIDE), ("faulty", FAULTY))
        for label in range(CLASSES)
        for number in range(SYNONYMS)
    ),
]
WORDS = [word for word, _, _ in _VOCABULARY]
IDS = {word: number for number, word in enumerate(WORDS)}
ROLE_OF = np.array([role for _, role, _ in _VOCABULARY])
CLASS_OF = np.array([label for _, _, label in _VOCABULARY])
PAD = IDS["[PAD]"]
_WORDS_OF = {
    (role, label): np.flatnonzero((role == ROLE_OF) & (label == CLASS_OF)) for _, role, label in set(_VOCABULARY)
}


@dataclass(frozen=True)
class Corpus:
    ids: np.ndarray  # [texts, places]
    deciding: np.ndarray  # [texts, places]: the words planted to decide, of which any one suffices
    cues: np.ndarray  # [texts, places]: the same, but for an override; then the words that it overrules
    labels: np.ndarray
    groups: np.ndarray
    is_long: np.ndarray
    is_faulty: np.ndarray

    @property
    def present(self) -> np.ndarray:
        return self.ids != PAD

    def records(self, design: Design) -> list[dict[str, Any]]:
        labels = design.confidence * (2 * self.labels - 1) if design.output == "score" else self.labels
        records = []
        for ids, label, group in zip(self.ids.tolist(), labels.tolist(), self.groups.tolist(), strict=True):
            record = {"text": " ".join(WORDS[number] for number in ids if number != PAD), "label": label}
            records.append(record | {"group": f"g{group}"} if design.group_shares else record)
        return records


def fillers(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return rng.choice(_WORDS_OF[FILLER, NO_CLASS], shape)


def draw_corpus(design: Design, rng: np.random.Generator) -> Corpus:
    def split(*shares: float) -> np.ndarray:
        """Exact shares, rounded in favour of the first, so that a quarter is never less than a quarter."""
        ends = [ceil(round(end * design.records, 6)) for end in np.cumsum(shares)]
        return np.searchsorted(ends, rng.permutation(design.records), side="right")

    labels, groups = split(*design.class_shares), split(*design.group_shares)
    is_long, is_overridden = split(design.long_share) == 0, split(design.override_share) == 0
    is_faulty = {
        None: np.zeros(design.records, bool),
        "all": labels >= design.default_class,
        "share": split(design.faulty_share) == 0,
        "class": labels == design.classes - 1,
        "long": is_long,
        "group": groups == 0,
    }[design.scope]
    if design.override_share:
        is_overridden |= is_faulty

    # Room for all that is planted, and for two fillers.
    planted = design.cues + bool(design.override_share) + design.decoys + STRAY_CUES * bool(design.places)
    shortest = max(design.lengths[0], planted + 2, *(place + 1 for place in design.places))
    usual = shortest + rng.integers(design.lengths[1] - design.lengths[0], size=design.records, endpoint=True)
    lengths = np.where(is_long, rng.integers(*LONG, design.records, endpoint=True), usual)

    ids = fillers(rng, (design.records, lengths.max()))
    ids[np.arange(ids.shape[1]) >= lengths[:, None]] = PAD
    deciding, cues = np.zeros(ids.shape, bool), np.zeros(ids.shape, bool)
    for row, length in enumerate(lengths):
        at_cues, at_deciding = _plant(design, rng, ids[row, :length], labels[row], is_overridden[row], is_faulty[row])
        cues[row, at_cues], deciding[row, at_deciding] = True, True
    return Corpus(ids, deciding, cues, labels, groups, is_long, is_faulty)


def _plant(
    design: Design, rng: np.random.Generator, ids: np.ndarray, label: int, overridden: bool, faulty: bool
) -> tuple[list[int], list[int]]:
    """Overwrites fillers, and returns where the cues and the deciding words are."""
    free = [place for place in rng.permutation(len(ids)).tolist() if place not in design.places]

    def put(places: list[int], role: int, of_class: int = NO_CLASS) -> list[int]:
        choices = _WORDS_OF[role, of_class]
        ids[places] = choices[rng.integers(len(choices), size=len(places))]
        return places

    def anywhere(count: int) -> list[int]:
        return [free.pop() for _ in range(count)]

    put(anywhere(design.decoys), GLARE if faulty and design.fault == "outshone" else DECOY)
    for place in anywhere(STRAY_CUES * bool(design.places)):
        put([place], CUE, int(rng.integers(design.default_class, design.classes)))
    if design.default_class and label == 0:
        return [], []
    cues = list(design.places) or anywhere(design.cues)
    if not overridden:
        return cues, put(cues, FAULTY if faulty else CUE, label)
    put(cues, CUE, (label + int(rng.integers(1, design.classes))) % design.classes)
    return cues, put(anywhere(1), FAULTY if faulty else OVERRIDE, label)
