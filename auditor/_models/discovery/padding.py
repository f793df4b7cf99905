"""What padding does to a module's output and attention. Only its user knows whether it is served padded."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch
from torch import Tensor

from auditor._core.example import Example
from auditor._core.hooks import Hooks
from auditor._core.outputs import two_classes
from auditor._hooks.hooked_module import IDS, Batch, HookedModule
from auditor._models.discovery.read_out import ReadOut, rows_by_rule
from auditor._models.discovery.self_checks import holds, is_quantised
from auditor._models.discovery.served import Served
from auditor._models.discovery.short_inputs import agree, agree_closely
from auditor._models.inputs.padding import Padding, pad_id_of, to_longest
from auditor._models.inputs.words import at_positions
from auditor._models.loaded import TextModule
from auditor._models.torch_model import stack
from auditor._util.failures import ModelFailed
from auditor._util.wording import counted

_LONGEST_TRIED = 512
_REMEDY = (
    "and it was audited unpadded. State how it is served, in auditor.wrap: pad_to=N if inputs are padded to N "
    "tokens, or pad_to=0 if they never are."
)


def note_effect_of_padding(
    loaded: TextModule, hooked: HookedModule, examples: Sequence[Example], device: torch.device
) -> None:
    if (
        loaded.padding
        or hooked.followed
        or not loaded.sees_padding
        or (pad_id := pad_id_of(loaded.module, loaded.encoder)) is None
    ):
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


def ignores_padding(loaded: TextModule, hooked: HookedModule, served: Served, device: torch.device) -> bool:
    """Only a library's model is tried. One's own may treat padding otherwise on rare inputs, which no trial shows."""
    is_librarys = type(hooked.module).__module__.startswith(("transformers.", "peft."))
    is_plain = hooked.max_rows is None and not (hooked.followed or hooked.restores or is_quantised(hooked.module))
    pad_id, rows = pad_id_of(loaded.module, loaded.encoder), [real.example.inputs for real in served.reals[:2]]
    if not (is_librarys and is_plain and rows) or pad_id is None or (loaded.padding and loaded.padding.length):
        return False
    if not rows[0].keys() <= {IDS, "token_type_ids"}:
        return False
    is_end = [np.isin(np.arange(len(row[IDS])), (0, 1, len(row[IDS]) - 1)) for row in rows]
    rows += [at_positions(row, kept) for row, kept in zip(rows, is_end, strict=True)]

    def same() -> bool:
        apart = torch.cat([hooked.run(stack([row], device)) for row in rows])
        return agree_closely(apart, hooked.run(stack(to_longest(rows, pad_id), device)))

    return len({len(row[IDS]) for row in rows}) > 1 and holds(same)


def note_weight_on_padding(loaded: TextModule, hooked: HookedModule, served: Served, read_out: ReadOut) -> None:
    site, pad_id, shares = hooked.sites[-1], pad_id_of(loaded.module, loaded.encoder), []
    if site.gates or site.keys in ("words", "sentences"):
        return
    for real in served.reals:
        is_padding = (real.example.unit_of < 0) & (real.example.inputs[IDS] == pad_id) & loaded.wrapped
        if site.keys != "positions" or is_padding.any():
            weights = _last_weights(hooked, real.batch)
            rows = weights if site.pooled else weights[:, rows_by_rule(read_out, real.example.unit_of >= 0)]
            totals = rows[..., ~is_padding].sum(-1)
            shares.append(1 - float(totals[totals > 0].mean().nan_to_num()))
    if shares and max(shares) >= 0.005:
        loaded.provenance.facts["weight_on_padding"] = round(float(np.mean(shares)), 4)
        loaded.provenance.notes.append(
            f"On {counted(len(shares), 'record')} tried, {np.mean(shares):.0%} of the attention rests on padding or "
            "other tokens that the model adds. No heatmap shows that weight, and shuffles leave it in place."
        )


def _last_weights(hooked: HookedModule, batch: Batch) -> Tensor:
    seen = []

    def read(_: int, weights: Tensor, __: Tensor) -> Tensor:
        seen.append(weights[0].double().cpu())
        return weights

    hooked.run(batch, Hooks(attention=read, sites=[len(hooked.sites) - 1]))
    return seen[0]
