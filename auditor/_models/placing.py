"""Verifies a model on the device that it will run on."""

from collections.abc import Sequence

import torch

from auditor._core.devices import choose_device
from auditor._core.example import Example
from auditor._core.model import Model
from auditor._hooks.bounds import BoundsChecked
from auditor._models.loaded import LoadedModel
from auditor._util.errors import AuditError

_CPU = torch.device("cpu")


def verified_on(loaded: LoadedModel, examples: Sequence[Example], wanted: str) -> tuple[Model, torch.device]:
    """Much code makes its own tensors on the CPU, and so runs nowhere else. `auto` then leaves it there."""
    device, provenance = choose_device(wanted), loaded.provenance
    if device.type == "cpu":
        return loaded.verified(examples, device), device
    notes, warnings = len(provenance.notes), len(provenance.warnings)
    try:
        with BoundsChecked():
            return loaded.verified(examples, device), device
    except AuditError as on_device:
        del provenance.notes[notes:], provenance.warnings[warnings:]
        try:
            model = loaded.verified(examples, _CPU)
        except AuditError as on_cpu:  # code may as well be tied to the GPU, and torch then speaks of devices
            raise (on_device if "device" in str(on_cpu) else on_cpu) from None
        if wanted != "auto":
            raise AuditError(
                f"The model runs on the CPU, but not on {device}. Let it make its tensors on the device of its input, "
                "or use --device cpu."
            ) from on_device
    provenance.notes.append(f"The model does not run on {device}, so it was audited on the CPU.")
    return model, _CPU
