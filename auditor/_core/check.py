"""What a check consists of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np
import pyarrow as pa

from auditor._config.definitions import CheckInfo
from auditor._core.audit import Audit
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.model import Traits
from auditor._util.causes import Cause


@dataclass(frozen=True)
class Explained:
    """An example with the scores of each method that ran on it."""

    example: Example
    scores: Mapping[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Check:
    """Each of its three steps is given the methods that it measures, and writes to `audit.findings`."""

    info: CheckInfo
    _: KW_ONLY
    before: Callable[[Audit, Sequence[Method]], None] | None = None  # once, ahead of the first round
    on_examples: Callable[[Audit, Sequence[Explained], Sequence[Method]], None] | None = None  # on each group
    after: Callable[[Audit, Sequence[Method]], None] | None = None  # once, when all is measured
    cost: Callable[[Traits, Example, Sequence[Method]], float] = lambda *_: 0  # in tokens through the model
    unmet: Callable[[Audit, Method], Cause | None] = lambda audit, method: None  # why it cannot measure a method
    by_default: Callable[[Audit], bool] = lambda audit: True  # it runs when there is no --checks
    always: Callable[[Audit], bool] = lambda audit: False  # it runs whatever --checks says
    needs: tuple[str, ...] = ()  # earlier checks, whose measurements it reads
    reads: tuple[str, ...] = ()  # other methods, whose scores it uses if they run
    can_wait: bool = False  # `before` finds nothing that could withhold a verdict, so it follows one unless it gates
    columns: tuple[str, ...] = ()  # further columns of the data that it reads
    table: tuple[str, pa.Schema] | None = None  # a file of the report, for its `Findings.cases`
    most_examples: Callable[[Traits], int | None] = lambda traits: None

    @property
    def name(self) -> str:
        return self.info.name
