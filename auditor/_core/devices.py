"""Turns `--device` into a device that works."""

import torch

from auditor._util.errors import AuditError, brief


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise AuditError(
            f"The device '{name}' is not available here ({brief(error)}). Use --device cpu, or auto."
        ) from error
    return device


def is_out_of_memory(error: BaseException) -> bool:
    """The CPU's allocator raises a plain RuntimeError."""
    text = str(error).lower() if isinstance(error, RuntimeError) else ""
    return (
        isinstance(error, MemoryError | torch.OutOfMemoryError) or "out of memory" in text or "allocate memory" in text
    )
