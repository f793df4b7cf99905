"""What is left when the most doubtful cases are answered with "I don't know"."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Answered:
    cases: int
    errors: int
    false_negatives: int
    true_positives: int


def answered(doubt: np.ndarray, predicted: np.ndarray, truths: np.ndarray, positive: int, percent: int) -> Answered:
    """After abstaining on `percent` of the cases. Of cases in equal doubt, the later ones go first."""
    kept = np.argsort(doubt, kind="stable")[: len(doubt) - len(doubt) * percent // 100]
    wrong, positives = predicted[kept] != truths[kept], truths[kept] == positive
    return Answered(len(kept), int(wrong.sum()), int((wrong & positives).sum()), int((~wrong & positives).sum()))
