"""Hashes the weights that a model really computes with, wherever it keeps them."""

import hashlib
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from auditor._hooks.hooked_module import Batch, HookedModule


def tensors_sha256(tensors: Iterable[tuple[str, Any]]) -> str:
    hasher = hashlib.sha256()
    for name, tensor in tensors:
        for leaf in pytree.tree_leaves(tensor):  # a quantised layer keeps its weight and bias in a tuple
            if isinstance(leaf, Tensor):
                plain = leaf.dequantize() if leaf.is_quantized else leaf.to_dense()
                hasher.update(name.encode())
                hasher.update(plain.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return hasher.hexdigest()


def sha256_in_use(hooked: HookedModule, batch: Batch) -> str:
    outside = [("outside", tensor) for tensor in _outside_weights(hooked, batch)]
    return tensors_sha256([*hooked.module.state_dict().items(), *outside])


def _outside_weights(hooked: HookedModule, batch: Batch) -> list[Tensor]:
    """Those that are in no state dict, such as a head that lives in `call`."""
    passes = [_Operands(), _Operands()]
    for seen in passes:
        copy = hooked.filled(batch)
        with seen:
            hooked.invoke(copy)
    own = {id(tensor) for tensor in (*hooked.module.parameters(), *hooked.module.buffers())}
    # What a pass computes is new each time, and what it only reads is the same object.
    return [tensor for key, tensor in passes[1].by_id.items() if key in passes[0].by_id and key not in own]


class _Operands(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.by_id: dict[int, Tensor] = {}
        self._made: dict[int, Tensor] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for leaf in pytree.tree_leaves((args, kwargs)):
            if isinstance(leaf, Tensor) and id(leaf) not in self._made:
                self.by_id[id(leaf)] = leaf
        result = func(*args, **(kwargs or {}))
        self._made |= {id(leaf): leaf for leaf in pytree.tree_leaves(result) if isinstance(leaf, Tensor)}
        return result
