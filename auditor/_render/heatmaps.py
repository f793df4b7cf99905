"""What `auditor explain` shows: every method's heatmap for one input, or what it wrote for a file."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

ONE_INPUT = "One input cannot say which heatmap to trust; `auditor check` tests them."


@dataclass(frozen=True)
class Heatmap:
    method: str
    signed: bool
    scores: list[float]  # one for each unit


@dataclass(frozen=True)
class Statement:
    """Of a generated answer."""

    text: str
    span: tuple[int, int]
    cited: tuple[int, ...]
    log_probability: float
    from_memory: bool
    heatmaps: list[Heatmap]


@dataclass(frozen=True)
class Token:
    text: str
    segment: int | None  # None for a special token


@dataclass(frozen=True)
class HeadWeights:
    """The attention of every head, among the tokens shown."""

    tokens: list[Token]
    layers: list[np.ndarray]  # each `[heads, queries, keys]`
    left_out: int  # tokens of the input


@dataclass(frozen=True)
class Explanation:
    model: str
    task: str
    text: str
    pair: str | None
    units: list[dict[str, Any]]  # text, segment, start, end
    prediction: str
    probability: float | None
    target: str
    target_probability: float | None
    target_span: tuple[int, int] | None
    truncated: bool
    heatmaps: list[Heatmap]
    skipped: dict[str, str]  # why, by method
    warnings: list[str]
    notes: list[str]
    predicts_text: bool
    heads: HeadWeights | None = None
    unit: str = "word"
    statements: Sequence[Statement] = ()  # `heatmaps` are those of the first
    documents: Sequence[tuple[int, int]] = ()  # in `text`

    @property
    def towards(self) -> str:
        """What a positive score speaks for."""
        return "the statement" if self.statements else "a higher score" if self.probability is None else self.target

    @property
    def answer(self) -> str | None:
        """The prediction, where it is a piece of the input."""
        return self.prediction if self.predicts_text else None


@dataclass(frozen=True)
class Written:
    """What went into a file of heatmaps. Each count is of records."""

    methods: list[str]
    records: int
    incomplete: int  # they lack some method's heatmap
    truncated: int
    skipped: dict[str, int]  # by the reason
    warnings: list[str]
    notes: list[str]


def percents(scores: np.ndarray) -> np.ndarray:
    """Scores as whole percents of the largest magnitude, which is how erasure ranks them too."""
    largest = np.abs(scores).max(initial=0)
    return np.round(scores / (largest or 1) * 100).astype(np.int8)


def packed_heatmap(scores: np.ndarray | None) -> list[Any] | None:
    """For a page's script: the largest magnitude, and a byte for each unit."""
    if scores is None:
        return None
    return [float(f"{np.abs(scores).max():.4g}"), b64encode(percents(scores).tobytes()).decode()]


def outcome(explanation: Explanation) -> list[tuple[str, str]]:
    """The prediction, and the target where that differs, as labelled lines."""
    if explanation.statements:
        return [("Answer", explanation.prediction.strip())]
    if explanation.probability is None:
        return [("Score", explanation.prediction)]
    where = ""
    if explanation.target_span and explanation.answer is None:
        start, end = explanation.target_span
        where = f' for "{explanation.text[start:end]}"'
    lines = [("Predicted", f"{explanation.prediction}{where} (probability {explanation.probability:.3f})")]
    if explanation.target != explanation.prediction:
        lines.append(("Explained", f"{explanation.target} (probability {explanation.target_probability:.3f})"))
    return lines
