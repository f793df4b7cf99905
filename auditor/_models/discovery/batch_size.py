"""How many tokens to put in one forward pass."""

import os
from collections.abc import Sequence
from contextlib import suppress
from math import isqrt
from pathlib import Path

import torch

from auditor._core.hooks import Site

_SHARE_OF_MEMORY = 0.25
_LONG_INPUT = 512


def fitted_batch_tokens(sites: tuple[Site, ...], width: int, device: torch.device) -> int:
    """Sized by total memory and not by what is free, so that it is the same on every run."""
    layers = [site for site in sites if not site.pooled]
    # What a backward pass keeps of each token, roughly: 20 float32 vectors a layer, and its attention.
    kept = sum(4 * (20 * width + 3 * site.heads * _LONG_INPUT) for site in layers) or 4 * 20 * width
    # On a processor, larger batches than these only fall out of its caches.
    useful = 65536 if device.type == "cuda" else 2048 if layers else 8192
    memory = _memory(device)
    return useful if memory is None else max(1, min(useful, int(2 * _SHARE_OF_MEMORY * memory / kept)))


def _memory(device: torch.device) -> int | None:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    sizes = []
    with suppress(AttributeError, ValueError, OSError):
        sizes.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(ValueError, OSError):  # a container's limit
        sizes.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(sizes, default=None)


def longest_input(sites: Sequence[Site], device: torch.device) -> int | None:
    """Reading and shuffling self-attention takes memory for every pair of tokens."""
    heads = [site.heads for site in sites if not site.pooled]
    memory = _memory(device)
    return isqrt(memory // 2 // (4 * (4 * max(heads) + len(heads) + 8))) if heads and memory else None
