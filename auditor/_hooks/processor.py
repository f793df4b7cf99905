"""What the processor says of itself. Kernels are chosen by this and never by timing, so that a run repeats."""

from typing import Any

import torch


def capabilities() -> dict[str, Any]:
    """Empty where torch is too old to tell."""
    return dict(torch.cpu.get_capabilities()) if hasattr(torch.cpu, "get_capabilities") else {}
