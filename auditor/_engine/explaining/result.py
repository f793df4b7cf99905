"""What an `Explainer` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from auditor._core.example import Unit

_WORDS_IN_REPR = 3
_MOST_DRAWN = 50


@dataclass(frozen=True, eq=False)
class Result:
    """One input's prediction and heatmap. `scores[i]` belongs to `units[i]`; both are empty if it was `skipped`."""

    text: str | None  # None for a time series
    pair: str | None
    prediction: str | float | None  # a class, an answer, or a model's score
    probability: float | None  # of the prediction
    units: tuple[Unit, ...]  # each with `text`, `segment`, `start` and `end`
    scores: np.ndarray
    method: str
    signed: bool  # a positive score speaks for `target`, and a negative one against it
    target: str | None  # what is explained: the prediction, unless another class was asked for
    span: tuple[int, int] | None  # of an entity or an answer, in its text
    truncated: bool  # the model did not read all of the input
    skipped: str | None  # why there is no heatmap
    statements: tuple["Result", ...] = ()  # of a generated answer; the fields above are those of the first

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        plain = vars(self) | {"units": [dict(vars(unit)) for unit in self.units], "scores": self.scores.tolist()}
        del plain["statements"]
        return plain | ({"statements": [each.to_dict() for each in self.statements]} if self.statements else {})

    def __repr__(self) -> str:
        parts = [f"prediction={self.prediction!r}"]
        if self.probability is not None:
            parts.append(f"probability={self.probability:.3f}")
        if self.target is not None and self.target != self.prediction:
            parts.append(f"target={self.target!r}")
        strongest = np.argsort(-np.abs(self.scores), kind="stable")[:_WORDS_IN_REPR]
        shown = ", ".join(f"{self.units[at].text!r} {self.scores[at]:{'+' * self.signed}.3g}" for at in strongest)
        more = f", ... of {len(self.units)}" if len(self.units) > _WORDS_IN_REPR else ""
        parts.append(f"skipped={self.skipped!r}" if self.skipped else f"{self.method}=[{shown}{more}]")
        return f"Result({', '.join(parts + ['truncated=True'] * self.truncated)})"

    def _repr_html_(self) -> str:
        return Results([self])._repr_html_()


class Results(list[Result]):
    """A plain list, which a notebook draws."""

    def _repr_html_(self) -> str:
        from auditor._render.formats.html.inline import inline_heatmaps

        drawn = [each for result in self for each in result.statements or [result]]
        return inline_heatmaps([each.to_dict() for each in drawn[:_MOST_DRAWN]], len(drawn))
