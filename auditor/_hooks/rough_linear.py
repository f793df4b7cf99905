"""Linear layers in fewer bits, for rows that only feed an estimate. All else in the model stays float32."""

from abc import ABC, abstractmethod
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from auditor._hooks.fast_linear import SMALLEST_WEIGHT
from auditor._hooks.processor import capabilities

_LEVELS, _ZERO = 127, 128


def suited_precision(device: torch.device) -> str | None:
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else None
    has = capabilities() if device.type == "cpu" and torch.backends.mkldnn.is_available() else {}
    # Without VNNI, int8 products overflow their 16 bits.
    return "bfloat16" if has.get("avx512_bf16") else "int8" if has.get("avx512_vnni") or has.get("avx_vnni") else None


def has_large_layers(module: nn.Module) -> bool:
    return any(isinstance(part, nn.Linear) and part.weight.numel() >= SMALLEST_WEIGHT for part in module.modules())


class RoughLinear(ABC):
    """Stands in for `F.linear`, with frozen weights and no gradient."""

    def __init__(self, room: int) -> None:
        """`room` is for copies of weights, in bytes. Those past it stay as they are."""
        self.copies: dict[Tensor, Any] = {}
        self._room = room

    def __call__(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        is_plain = type(weight) is nn.Parameter and input.dtype == weight.dtype == torch.float32 and weight.ndim == 2
        if is_plain and weight not in self.copies and SMALLEST_WEIGHT <= weight.numel() <= self._room // 2:
            self._room -= 2 * weight.numel()
            self.copies[weight] = self._copy_of(weight)
        if is_plain and weight in self.copies and input.numel():
            return self._product(input, self.copies[weight], bias)
        return F.linear(input, weight, bias)

    @abstractmethod
    def _copy_of(self, weight: Tensor) -> Any: ...

    @abstractmethod
    def _product(self, input: Tensor, copy: Any, bias: Tensor | None) -> Tensor: ...


class Bfloat16Linear(RoughLinear):
    def _copy_of(self, weight: Tensor) -> Tensor:
        return weight.bfloat16()

    def _product(self, input: Tensor, copy: Tensor, bias: Tensor | None) -> Tensor:
        return F.linear(input.bfloat16(), copy, None if bias is None else bias.bfloat16()).float()


class Int8Linear(RoughLinear):
    """Each token has a scale of its own, so that a row does not depend on the others in its batch."""

    def _copy_of(self, weight: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scales = _steps(weight)
        packed = torch.ops.onednn.qlinear_prepack((weight / scales).round().to(torch.int8), None)
        return packed, scales.flatten(), torch.zeros(len(weight), dtype=torch.long)

    def _product(self, input: Tensor, copy: tuple[Tensor, Tensor, Tensor], bias: Tensor | None) -> Tensor:
        tokens = input.reshape(-1, input.shape[-1])
        steps = _steps(tokens)
        whole = torch.addcmul(torch.tensor(_ZERO + 0.5), tokens, 1 / steps).to(torch.uint8)
        sums = torch.ops.onednn.qlinear_pointwise(whole, 1.0, _ZERO, *copy, None, 1.0, 0, torch.float32, "none", [], "")
        output = sums.mul_(steps) if bias is None else torch.addcmul(bias, sums, steps, out=sums)
        return output.view(*input.shape[:-1], -1)


def _steps(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp(min=1e-30) / _LEVELS


ROUGH_LINEARS: dict[str, type[RoughLinear]] = {"bfloat16": Bfloat16Linear, "int8": Int8Linear}
