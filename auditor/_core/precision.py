"""Holds torch to plain float32 for an audit, whatever the calling program has set, and then puts it all back."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch.backends import cuda, cudnn, mkldnn


@contextmanager
def plain_floats() -> Iterator[None]:
    """TF32 and bfloat16 round to three digits, which is more than many erasures change."""
    with ExitStack() as undo:
        operations = _operations()
        for operation in operations:
            undo.callback(_restore_precision, operation, operation.fp32_precision)
        # torch has an older way to say the same, which cannot be read once a program has used the newer.
        with suppress(RuntimeError):
            undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
            torch.set_float32_matmul_precision("highest")
        with suppress(RuntimeError):
            undo.enter_context(cudnn_set("allow_tf32", False))
        for operation in operations:
            operation.fp32_precision = "ieee"
        undo.enter_context(cudnn_set("deterministic", True))
        undo.enter_context(cudnn_set("benchmark", False))
        undo.enter_context(default_dtype(torch.float32))
        for device in ("cpu", "cuda", "mps"):
            if torch.is_autocast_enabled(device):
                undo.enter_context(torch.autocast(device, enabled=False))
        if torch.is_inference_mode_enabled():
            undo.enter_context(torch.inference_mode(False))
        yield


@contextmanager
def with_gradients() -> Iterator[None]:
    """cuDNN refuses a recurrent layer's backward pass in eval mode."""
    with torch.enable_grad(), cudnn_set("enabled", False):
        yield


@contextmanager
def cudnn_set(flag: str, value: bool) -> Iterator[None]:
    """`cudnn.flags` would reset every other flag too."""
    before = getattr(cudnn, flag)
    setattr(cudnn, flag, value)
    try:
        yield
    finally:
        setattr(cudnn, flag, before)


@contextmanager
def default_dtype(dtype: torch.dtype) -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


def _operations() -> list[Any]:
    """Those with a precision of their own, as they have from torch 2.9."""
    if not hasattr(cudnn, "conv"):
        return []
    return [cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul, mkldnn.conv, mkldnn.rnn]  # type: ignore[attr-defined]


def _restore_precision(operation: Any, precision: str) -> None:
    if getattr(operation, "backend", None) != "cuda":  # cuDNN's start out as "tf32"
        operation.fp32_precision = "none"  # inherited, as it most likely was
    if operation.fp32_precision != precision:
        operation.fp32_precision = precision
