"""Follows the weights of a module that its caller still holds, and may go on training."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from auditor._hooks.state import parts_of
from auditor._models.discovery.weights_in_use import tensors_sha256
from auditor._util.errors import AuditError

_READ_WHOLE = 2**20  # numbers in all. Reading every one of a larger model's would take as long as a prediction
_SAMPLED = 16  # of each of its tensors


class Weights:
    def __init__(self, own: nn.Module, used: nn.Module) -> None:
        """`used` is `own`, or its copy in float32 or on another device."""
        self._own, self._used = own, used
        self._first = self._last = self._sha256()
        self._seen = self._glance()

    @property
    def have_changed(self) -> bool:
        """Since this was made. They are hashed again only if a glance finds them touched.

        An edit through `.data` leaves no trace but its numbers. In a large model, one of a few rows can go unseen.
        """
        if (now := self._glance()) != self._seen:
            self._seen, self._last = now, self._sha256()
        return self._last != self._first

    def refresh_copy(self) -> None:
        """Every time, since no glance is sure to see an edit."""
        if self._used is self._own:
            return
        own, used = (list(_tensors(module)) for module in (self._own, self._used))
        if [each.shape for each in own] != [each.shape for each in used]:
            raise AuditError("The module's layers have changed since this Explainer was made. Make a new one.")
        with torch.inference_mode():
            for source, copy in zip(own, used, strict=True):
                copy.copy_(source)

    def _sha256(self) -> str:
        return tensors_sha256(self._own.state_dict().items())

    def _glance(self) -> list[object]:
        tensors = list(_tensors(self._own))
        is_small = sum(each.numel() for each in tensors) <= _READ_WHOLE
        return [(id(each), each.is_inference() or each._version, _some_of(each, is_small)) for each in tensors]


def _tensors(module: nn.Module) -> Iterable[Tensor]:
    for part in parts_of(module):
        yield from (each for each in (*part._parameters.values(), *part._buffers.values()) if each is not None)


def _some_of(tensor: Tensor, whole: bool) -> bytes | None:
    if tensor.layout != torch.strided or tensor.is_quantized:
        return None
    # An odd step, so that it does not stay in one column.
    step = 1 if whole else tensor.numel() // _SAMPLED | 1
    if tensor.is_cpu and tensor.dtype != torch.bfloat16:
        numbers: np.ndarray = tensor.detach().numpy()
        return (numbers if whole else numbers.flat[::step]).tobytes()
    return tensor.detach().reshape(-1)[::step].cpu().double().numpy().tobytes()
