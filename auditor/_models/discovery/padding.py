"""Whether padding changes a module's output. Only its user knows whether it is served padded."""

from collections.abc import Sequence
from contextlib import suppress

import torch

from auditor._core.example import Example
from auditor._core.outputs import two_classes
from auditor._hooks.hooked_module import HookedModule
from auditor._models.discovery.short_inputs import agree
from auditor._models.inputs.padding import Padding, pad_id_of
from auditor._models.loaded import TextModule
from auditor._models.torch_model import stack
from auditor._util.failures import ModelFailed

_LONGEST_TRIED = 512
_REMEDY = (
    "and it was audited unpadded. State how it is served, in auditor.wrap: pad_to=N if inputs are padded to N "
    "tokens, or pad_to=0 if they never are."
)


def note_effect_of_padding(
    loaded: TextModule, hooked: HookedModule, examples: Sequence[Example], device: torch.device
) -> None:
    if loaded.padding or not loaded.sees_padding or (pad_id := pad_id_of(loaded.module, loaded.encoder)) is None:
        return
    changes = False
    for example in [each for each in examples if each.length <= _LONGEST_TRIED] or examples[:1]:
        with suppress(ModelFailed):
            more = Padding(example.length + min(example.length, 32), pad_id).of_inputs(example.inputs)
            plain, padded = (hooked.run(stack([inputs], device))[0] for inputs in (example.inputs, more))
            if plain.shape != padded.shape or agree(plain, padded):
                continue
            changes = True
            before, after = (two_classes(each) if len(each) == 1 else each for each in (plain, padded))
            if before.argmax() != after.argmax():
                loaded.provenance.warnings.append(f"Padding changes some of this model's predictions, {_REMEDY}")
                return
    if changes:
        loaded.provenance.notes.append(f"Padding changes this model's output, {_REMEDY}")
