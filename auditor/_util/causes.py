"""Why something was skipped, left out or withheld: a code with data, which becomes a sentence only when shown."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal


@dataclass(frozen=True)
class Cause:
    """Code compares `code`, never the sentence. No field holds a cell of the data."""

    code: str
    wording: str  # with a {place} for each item of `data`
    owner: Literal["model", "user", "auditor"] = "model"  # who can mend it
    remedy: str | None = None
    data: dict[str, Any] = field(default_factory=dict, hash=False)

    def of(self, **data: Any) -> "Cause":
        return replace(self, data=data)

    def __str__(self) -> str:
        return self._filled(self.wording)

    @property
    def with_remedy(self) -> str:
        return str(self) if self.remedy is None else f"{self}. {self._filled(self.remedy)}"

    def _filled(self, wording: str) -> str:
        return wording.format_map(self.data) if self.data else wording
