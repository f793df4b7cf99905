"""A model as loaded, before the auditor has looked inside it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from auditor._core.example import Example
from auditor._core.input_kind import InputKind
from auditor._core.model import Model, Provenance
from auditor._hooks.hooked_module import Batch
from auditor._models.inputs.encoders import Encoder
from auditor._models.inputs.padding import Padding


@dataclass(frozen=True)
class TextModule:
    """A module that reads token ids, whose inside has yet to be found."""

    module: nn.Module
    call: Callable[[nn.Module, Batch], Any]
    encoder: Encoder
    provenance: Provenance
    task: str | None = None  # None: detect it from the output
    labels: tuple[str, ...] | None = None
    output: str | None = None  # "logits" or "probabilities"; None: detect it
    attention: str | int | None = None  # the user's choice among several
    served: Callable[[Mapping[str, list[int]]], Any] | None = None  # its own library's call, on its tokenizer's output
    padding: Padding | None = None  # None: the user has not said
    sees_padding: bool = False  # it gets no mask or lengths that would tell padding from words
    borrowed: bool = False  # the caller still holds the module, so it is copied rather than converted
    wrapped: bool = False  # the user's own code built it, and may keep weights outside the module
    columns: tuple[str, ...] = ()  # of the data, which it reads besides the text


@dataclass(frozen=True)
class LoadedModel:
    """Enough to encode the data, whose examples are needed to verify the model."""

    kind: InputKind
    provenance: Provenance
    verified: Callable[[Sequence[Example], torch.device], Model]
    columns: tuple[str, ...] = ()  # of the data, which it reads besides the text
