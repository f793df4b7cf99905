"""Linear layers through oneDNN, on processors where torch's default (MKL) takes a slow path."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from auditor._hooks.processor import capabilities

SMALLEST_WEIGHT = 2**16
_FEWEST_ROWS = 16
_TYPICAL_ROWS = 512
PACKED_BYTES = 700_000_000  # both directions of BERT-base; further weights stay as they are
_MAY_COPY = ContextVar("may_copy", default=True)


@contextmanager
def without_copies() -> Iterator[None]:
    """A model that is verified inside never lays out a copy of a weight, which an edit through `.data` would miss."""
    token = _MAY_COPY.set(False)
    try:
        yield
    finally:
        _MAY_COPY.reset(token)


@cache
def is_faster_here() -> bool:
    return "AMD" in str(capabilities().get("cpu_name")) and torch.backends.mkldnn.is_available()


class FastLinear:
    """Stands in for `F.linear`, with frozen weights."""

    def __init__(self) -> None:
        self._packed: dict[tuple[int, int, bool], Tensor] = {}
        self._sources: list[Tensor] = []  # held, so that no id is used twice
        self._room = PACKED_BYTES if _MAY_COPY.get() else 0

    def __call__(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        worthwhile = weight.ndim == 2 and weight.numel() >= SMALLEST_WEIGHT and input.shape[:-1].numel() >= _FEWEST_ROWS
        plain = isinstance(weight, nn.Parameter) and input.is_cpu and input.dtype == weight.dtype == torch.float32
        if not (worthwhile and plain) or weight.requires_grad or (bias is not None and bias.requires_grad):
            return F.linear(input, weight, bias)
        if input.requires_grad:
            return _FrozenLinear.apply(input, weight, bias, self)
        return self.product(input, weight, bias)

    def product(self, input: Tensor, weight: Tensor, bias: Tensor | None, transposed: bool = False) -> Tensor:
        """Laying a weight out for oneDNN once, and not on every call, matters most for small batches."""
        key = (id(weight), 0 if weight.is_inference() else weight._version, transposed)
        if key not in self._packed and self._room >= weight.nbytes:
            self._room -= weight.nbytes
            self._sources.append(weight)
            matrix = weight.T.contiguous() if transposed else weight
            self._packed[key] = torch.ops.mkldnn._reorder_linear_weight(matrix, _TYPICAL_ROWS)
        if transposed and key not in self._packed:
            return input @ weight
        return torch.ops.mkldnn._linear_pointwise(
            input.contiguous(), self._packed.get(key, weight), bias, "none", [], ""
        )


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, input: Tensor, weight: Tensor, bias: Tensor | None, fast: FastLinear) -> Tensor:
        context.weight, context.fast = weight, fast
        return fast.product(input, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        return context.fast.product(gradients[0], context.weight, None, transposed=True), None, None, None
