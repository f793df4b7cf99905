"""Follows the weights of a module that its caller still holds, and may go on training."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from auditor._hooks.state import parts_of
from auditor._models.discovery.weights_in_use import tensors_sha256
from auditor._util.errors import AuditError

_READ_WHOLE = 2**20  # numbers in all. Reading every one of a larger model's would take as long as a prediction
_SAMPLED = 16  # of each of its tensors


class Weights:
    def __init__(self, module: nn.Module) -> None:
        self._own = module
        self._first = self._last = self._sha256()
        self._marks: object = None
        self._readers: list[Callable[[], bytes]] = []
        self._seen = self._glance()

    @property
    def have_changed(self) -> bool:
        """Since this was made. They are hashed again only if a glance finds them touched.

        An edit through `.data` leaves no trace but its numbers. In a large model, one of a few rows can go unseen.
        """
        if (now := self._glance()) != self._seen:
            self._seen, self._last = now, self._sha256()
        return self._last != self._first

    def copy_to(self, module: nn.Module) -> None:
        """The one that runs may be a copy, in float32 or on another device. A glance could miss that it is stale."""
        if module is self._own:
            return
        own, used = _tensors(self._own), _tensors(module)
        if [each.shape for each in own] != [each.shape for each in used]:
            raise AuditError("The module's layers have changed since this Explainer was made. Make a new one.")
        with torch.inference_mode():
            for source, copy in zip(own, used, strict=True):
                copy.copy_(source)

    def _sha256(self) -> str:
        return tensors_sha256(self._own.state_dict().items())

    def _glance(self) -> object:
        tensors = _tensors(self._own)
        dense = [each for each in tensors if each.layout == torch.strided and not each.is_quantized]
        marks = [(id(each), each.is_inference() or each._version) for each in tensors], [e.data_ptr() for e in dense]
        if marks != self._marks:
            is_small = sum(each.numel() for each in dense) <= _READ_WHOLE
            self._marks, self._readers = marks, [_reader(each, is_small) for each in dense]
        return marks, [read() for read in self._readers]


def _tensors(module: nn.Module) -> list[Tensor]:
    tables: list[Mapping[str, Tensor | None]] = [
        table for part in parts_of(module) for table in (part._parameters, part._buffers) if table
    ]
    return [each for table in tables for each in table.values() if each is not None]


def _reader(tensor: Tensor, whole: bool) -> Callable[[], bytes]:
    """Of its numbers as they are when it is called."""
    step = 1 if whole else tensor.numel() // _SAMPLED | 1  # odd, so that it does not stay in one column
    if tensor.is_cpu and tensor.is_contiguous() and tensor.dtype != torch.bfloat16:
        return tensor.detach().numpy().reshape(-1)[::step].tobytes
    return lambda: tensor.detach().reshape(-1)[::step].cpu().double().numpy().tobytes()
