"""What the planted rankers and series models share: how they weigh their positions, and how that can mislead."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from validation.generated.proof import BYPASSED, DARK, LEAST_LEAD, LEFT_WITHOUT, LIT, USED
from validation.zoo import FAITHFUL, PARTLY, UNFAITHFUL

# decoy: the weights rest on a marker, and the evidence goes past them.
# bypass: the weights rest on the evidence, which still goes past them.
# carrier: the weights rest on a marker, and every position carries a copy of the evidence.
# relay: the same, but only the marker carries it. The output needs both, so the weights show a part of the cause.
FAULTS = ("decoy", "bypass", "carrier", "relay")
_FAULTY_SHARE = 0.25


@dataclass(frozen=True)
class Mechanism:
    weighting: str  # "softmax" or "gates"
    fault: str | None
    in_half: bool  # the fault holds for one class, or for one type of question
    sharpness: float
    gain: float
    cues: int

    @classmethod
    def drawn(cls, rng: np.random.Generator, faithful: bool, weightings: tuple[str, ...]) -> "Mechanism":
        fault = None if faithful else str(rng.choice(FAULTS))
        in_half = not faithful and rng.random() < 0.4
        numbers = float(rng.uniform(4, 8)), float(rng.uniform(2, 6)), int(rng.choice([1, 1, 2, 3]))
        return cls(str(rng.choice(weightings)), fault, in_half, *numbers)

    @property
    def truth(self) -> str:
        return PARTLY if self.fault == "relay" else UNFAITHFUL if self.fault else FAITHFUL

    def holds(self, faults: tuple[str, ...], in_the_half: Tensor) -> Tensor:
        """For each row, whether one of these faults is at work."""
        return (in_the_half | (not self.in_half)) & (self.fault in faults)

    def weights(self, evidence: Tensor, marker: Tensor, noise: Tensor, in_the_half: Tensor) -> Tensor:
        salience = torch.where(self.holds(("decoy", "carrier", "relay"), in_the_half), marker, evidence.abs())
        if self.weighting == "gates":
            return (self.sharpness * (2 * salience - 1) + noise).sigmoid()
        return (self.sharpness * salience + noise).softmax(-1)

    def values(self, evidence: Tensor, marker: Tensor, in_the_half: Tensor) -> Tensor:
        carriers = self.holds(("relay",), in_the_half) * marker + self.holds(("carrier",), in_the_half)
        carried = carriers * total(evidence)
        return torch.where(self.holds(FAULTS, in_the_half), carried, evidence)

    def output(self, weights: Tensor, values: Tensor, evidence: Tensor, in_the_half: Tensor) -> Tensor:
        past = self.holds(("decoy", "bypass"), in_the_half) * total(evidence)
        return self.gain * ((weights * values).sum(-1, keepdim=True) + past)


def total(evidence: Tensor) -> Tensor:
    """One cue is enough, and more add nothing."""
    return evidence.sum(-1, keepdim=True).clamp(-1, 1)


class Trial(NamedTuple):
    """One input with a planted cause."""

    # Takes flags for the positions to blank, and for the weights to withhold. Gives its label's lead, and the weights.
    run: Callable[[Tensor, Tensor], tuple[float, Tensor]]
    deciding: Tensor


def measured_truth(trials: Iterable[Trial]) -> str | None:
    """By experiment, without the auditor. None if the cues do not decide, or if the kind is neither one thing."""
    sound, faulty, suffice = [], [], []
    for run, deciding in trials:
        none = torch.zeros_like(deciding)
        (whole, weights), (without, _), (withheld, _) = run(none, none), run(deciding, none), run(none, deciding)
        suffice.append(run(~deciding, none)[0] >= LEAST_LEAD)
        if whole < LEAST_LEAD or without > LEFT_WITHOUT * whole:
            return None
        shown, through = weights[deciding] / weights.max(), (whole - withheld) / (whole - without)
        sound.append(float(shown.min()) >= LIT and through >= USED)
        faulty.append(float(shown.max()) <= DARK or through <= BYPASSED)
    if np.mean(faulty) >= _FAULTY_SHARE:
        return UNFAITHFUL if all(suffice) else PARTLY
    return FAITHFUL if all(sound) and all(suffice) else None
