"""A model as loaded, before the auditor has looked inside it, and what loading needs to know of the data."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from auditor._core.model import Model, Provenance
from auditor._data import Dataset
from auditor._hooks.hooked_module import Batch
from auditor._models.inputs.words import Encoder


@dataclass(frozen=True)
class LoadedModel:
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
    wrapped: bool = False  # the user's own code built it, and may keep weights outside the module
    own_model: Callable[[torch.device], Model] | None = None  # for a net that needs no looking into


@dataclass(frozen=True)
class DataShape:
    """What the data says about the model's task."""

    pairs: bool = False
    question_first: bool = False  # by the column's name
    several_labels: bool = False
    question_segment: int = 0  # for a ranker
    series: Dataset | None = None
    typed: bool = False  # on the command line, so that there are no columns to name
