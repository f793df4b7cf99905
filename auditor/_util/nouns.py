"""What the parts of an input are called. A report stores these, so that its sentences suit any kind of input."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Nouns:
    kind: str  # as a data set says that it holds, and a page chooses its view by
    unit: str
    units: str
    inputs: str
    positions: str  # what --max-length counts

    def fill(self, sentence: str) -> str:
        """Puts them in the places {unit}, {units}, {inputs} and {positions}. Any other braces stay."""
        return re.sub(r"\{(units?|inputs|positions)\}", lambda place: getattr(self, place[1]), sentence)
