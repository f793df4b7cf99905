"""What a kind of input tells the sections and the page."""

from abc import ABC, abstractmethod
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
    how_to_read: ClassVar[str] = ""
    without_text: ClassVar[str] = ""  # what to say when the report does not hold the inputs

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
