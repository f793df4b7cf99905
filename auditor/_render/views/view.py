"""What a kind of input tells the sections and the page."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from auditor._results.attributions import Attributions, Row
from auditor._results.results import Results
from auditor._results.run import Run


@dataclass(frozen=True)
class View(ABC):
    info: Run

    scripts: ClassVar[tuple[str, ...]] = ()  # further ones that the page needs to draw it
    filter_hint: ClassVar[str] = "An id or a record's number"
    underlines: ClassVar[bool] = False  # the units that speak against the prediction; these can also show their scores
    explained: ClassVar[str] = "the prediction"
    how_to_read: ClassVar[str] = ""
    without_text: ClassVar[str] = ""  # what to say when the report does not hold the inputs

    @property
    def reads_in_line(self) -> bool:
        """Whether a terminal draws the units side by side, and not one to a line."""
        return self.info.terms.nouns.unit == "word"

    def unit_names(self, number: int, unit: Row) -> tuple[str, str | None]:
        """What stands for it in a log, which holds no cell of the data, and for a person."""
        return f"#{number + 1}" if self.reads_in_line else f"{self.info.terms.nouns.unit} {number + 1}", unit["text"]

    def where(self, spans: Sequence[tuple[int, int, int]]) -> str:
        """The place of a witness's edit, from segments, starts and ends."""
        return "characters " + ", ".join(f"{a}-{b}{' of the second text' * bool(segment)}" for segment, a, b in spans)

    def change(self, witness: Row) -> str:
        """What its edit does, with no cell of the data."""
        before, after = witness["prediction"], witness["prediction_after"]
        if statement := witness.get("target"):
            figures = f"from {witness['probability']:.2g} to {witness['probability_after']:.2g}"
            return f"the probability of the answer's statement {statement} falls {figures}"
        if self.info.terms.predicts_text:
            return "the answer changes"
        if self.info.design.score_output:
            return f"the score goes from {float(before):.3g} to {float(after):.3g}"
        if witness["probability"] is None or witness["probability_after"] is None:
            return "the prediction changes"
        before, after = (f"class {name}" if name.isdigit() else name for name in (before, after))
        fall = (
            f"the probability of {before} falls from {witness['probability']:.2f} to {witness['probability_after']:.2f}"
        )
        return fall if after == before else f"{fall}, and the prediction becomes {after}"

    def columns(self) -> str:
        """Where in the data the inputs were."""
        return ", ".join(f"{role}: {name}" for role, name in self.info.data.fields.items() if name is not None)

    def certainty(self, results: Results) -> list[str]:
        """Sentences on which parts of the input have steady scores."""
        return []

    def shared_data(self) -> dict[str, Any]:
        """What the page's scripts need once, for all examples."""
        return {}

    @abstractmethod
    def packed_input(self, heatmaps: Attributions, example: Row) -> dict[str, Any]:
        """What they need to draw this example's units."""
