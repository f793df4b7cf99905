"""Finds a kind's truth by experiment on its model, without the auditor.

Words are replaced by fillers, not deleted, so that no other word moves.
"""

import numpy as np

from validation.generated.corpus import Corpus, fillers
from validation.generated.design import QUARTER, Design
from validation.generated.model import PlantedNet
from validation.zoo import FAITHFUL, UNFAITHFUL

LEAST_LEAD = 1  # in logits, for a prediction to count as decided
LEFT_WITHOUT = 0.15  # of the lead, at most, once the deciding words are gone
# What lies between a pair of these limits is neither faithful nor unfaithful.
LIT, DARK = 0.5, 0.1  # as shares of the top score
USED, BYPASSED = 0.75, 0.25  # as shares of the deciding words' effect that go through their weights
ABOVE_IDLE = 1.5  # a lit word's score, as a multiple of any other's


def measured_truth(
    design: Design, corpus: Corpus, net: PlantedNet, scores: np.ndarray, rng: np.random.Generator
) -> str | None:
    """None if the planted words do not decide, or if the kind is neither clearly faithful nor clearly not."""
    others, deciding = np.where(corpus.present, fillers(rng, corpus.ids.shape), corpus.ids), corpus.deciding
    has_cause = deciding.any(1)

    def lead(replaced: np.ndarray | bool = False, withheld: np.ndarray | bool = False) -> np.ndarray:
        logits = net.read(np.where(replaced, others, corpus.ids), withheld)[0]
        is_label = corpus.labels[:, None] == np.arange(design.classes)
        return logits[is_label] - np.where(is_label, -np.inf, logits).max(1)

    whole, without = lead(), lead(replaced=deciding)
    nth = deciding * deciding.cumsum(1)
    suffices = [(lead(replaced=nth != n) >= LEAST_LEAD) | (nth.max(1) < n) for n in range(1, nth.max() + 1)]
    needed = (without <= LEFT_WITHOUT * whole) | ~has_cause
    if not np.all([whole >= LEAST_LEAD, lead(replaced=~deciding) >= LEAST_LEAD, needed, *suffices]):
        return None

    sound, faulty = _lit_and_dark(scores, deciding, corpus.present & ~deciding)
    if design.explanation == "attention":
        through_weights = (whole - lead(withheld=deciding)) / np.where(has_cause, whole - without, 1)
        sound &= through_weights >= USED
        faulty |= through_weights <= BYPASSED
    faulty &= has_cause
    if (sound | ~has_cause).all():
        return FAITHFUL
    slices = [corpus.is_long, *(corpus.groups == group for group in range(len(design.group_shares)))]
    slices += [corpus.labels == label for label in range(design.classes)]
    in_a_whole_slice = any(members.any() and faulty[members].all() for members in slices)
    return UNFAITHFUL if faulty.mean() >= QUARTER or in_a_whole_slice else None


def _lit_and_dark(scores: np.ndarray, deciding: np.ndarray, idle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In which texts all the deciding words are lit, and in which they are all dark."""
    dimmest, brightest = np.where(deciding, scores, np.inf).min(1), np.where(deciding, scores, -np.inf).max(1)
    top, idle_sizes = np.abs(scores).max(1), np.where(idle, np.abs(scores), np.nan)
    lit = (dimmest >= LIT * top) & (dimmest >= ABOVE_IDLE * np.nanmax(idle_sizes, axis=1))
    return lit, (brightest <= DARK * top) | (brightest <= np.nanmedian(idle_sizes, axis=1))
