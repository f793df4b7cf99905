"""A model as loaded, before the auditor has looked inside it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import nn

from auditor._adapters.encoders import Encoder
from auditor._model import Provenance
from auditor._tapping.wiring import Batch


@dataclass(frozen=True)
class Subject:
    module: nn.Module
    call: Callable[[nn.Module, Batch], Any]
    encoder: Encoder
    provenance: Provenance
    task: str | None = None  # None: detect it from the output
    labels: tuple[str, ...] | None = None
    output: str | None = None  # "logits" or "probabilities"; None: detect it
    attention: str | int | None = None  # the user's choice among several
    no_attention: str | None = None  # why its attention must not be audited
    borrowed: bool = False  # the caller still holds the module, so it is copied rather than converted
