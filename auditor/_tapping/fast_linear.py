"""Linear layers through oneDNN, on processors where torch's default (MKL) takes a slow path."""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

_SMALLEST_WEIGHT = 2**16
_FEWEST_ROWS = 16


@cache
def is_faster_here() -> bool:
    """By the maker and not by timing, so that every run on a machine gives the same digits."""
    maker = str(torch.cpu.get_capabilities().get("cpu_name", ""))
    return "AMD" in maker and torch.backends.mkldnn.is_available()


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    worthwhile = weight.ndim == 2 and weight.numel() >= _SMALLEST_WEIGHT and input.shape[:-1].numel() >= _FEWEST_ROWS
    plain = input.is_cpu and input.dtype == weight.dtype == torch.float32
    if not (worthwhile and plain) or weight.requires_grad or (bias is not None and bias.requires_grad):
        return F.linear(input, weight, bias)
    return _FrozenLinear.apply(input, weight, bias) if input.requires_grad else _product(input, weight, bias)


def _product(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(input.contiguous(), weight, bias, "none", [], "")


class _FrozenLinear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.weight = weight
        return _product(input, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return gradients[0] @ context.weight, None, None
