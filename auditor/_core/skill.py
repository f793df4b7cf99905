"""How well a model predicts its labels. Near chance, it is untrained or was loaded wrongly."""

from dataclasses import dataclass

from auditor._results.design import Doubt
from auditor._util.causes import Cause

FEWEST = 20  # labelled records, for any doubt
NEAR_CHANCE = 0.2
CHECK_THE_MODEL = "Check that it is trained, and that the tokenizer and the labels are its own"


@dataclass(frozen=True)
class Skill:
    value: float  # 0 is chance, and 1 is perfect
    doubt: Doubt | None = None

    @classmethod
    def of(cls, value: float, if_near_chance: Cause) -> "Skill":
        return cls(value, Doubt(if_near_chance, of_weakness=True) if value < NEAR_CHANCE else None)


def beyond_chance(value: float, chance: float) -> float:
    return float((value - chance) / (1 - chance)) if chance < 1 else 1.0
