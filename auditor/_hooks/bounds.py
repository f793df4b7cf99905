"""On a GPU, an index out of range ends all work in the process. On a CPU it is an error that can be caught."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

_aten = torch.ops.aten


class BoundsChecked(TorchDispatchMode):
    """For the self-checks, which learn what a model takes by giving it inputs that it may not."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for indices, least, size in _lookups(func, args):
            if indices.numel() and (indices.min() < least or indices.max() >= size):
                raise IndexError("index out of range in self")
        return func(*args, **(kwargs or {}))


def _lookups(func: Any, args: Any) -> Iterator[tuple[Tensor, int, int]]:
    if func is _aten.embedding.default:
        yield args[1], 0, len(args[0])
    elif func in (_aten.gather.default, _aten.index_select.default) and args[0].ndim:
        yield args[2], 0, args[0].shape[args[1]]
    elif func is _aten.index.Tensor and not any(each is not None and each.dtype == torch.bool for each in args[1]):
        yield from ((each, -size, size) for each, size in zip(args[1], args[0].shape, strict=False) if each is not None)
