"""Turns a module that reads ids into a verified `Model`, and leaves the module as it was found."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import nn

from auditor._core.example import Example, ModelInputs
from auditor._core.hooks import Site
from auditor._core.model import Model, Traits
from auditor._core.task import Task
from auditor._hooks.hooked_module import IDS, HookedModule
from auditor._hooks.trace import find_lookups, trace
from auditor._models.discovery import self_checks
from auditor._models.discovery.attention import choose_attention
from auditor._models.discovery.batch_size import fitted_batch_tokens
from auditor._models.discovery.output import choose_output
from auditor._models.discovery.short_inputs import ShortInputs
from auditor._models.discovery.speedups import speedups_of, with_speedups
from auditor._models.discovery.weights_in_use import outside_weights, tensors_sha256
from auditor._models.inputs.words import Words, at_positions, one_token
from auditor._models.loaded import TextModule
from auditor._models.text_model import TextModel
from auditor._models.torch_model import frozen, on_device
from auditor._util.errors import AuditError

_READ_OUTS = {
    "first": "the first token",
    "last": "the last token",
    "words": "all words",
    "mean": "all tokens",
}


def verify(loaded: TextModule, hide: str | None, examples: Sequence[Example], device: torch.device) -> Model:
    hooked = HookedModule(on_device(loaded.module, device, loaded.provenance, loaded.borrowed), loaded.call)
    with frozen(hooked.module):
        short = self_checks.working_inputs(hooked, examples, loaded.encoder.limit or 10**9, device)
        return _verified(loaded, hooked, short, hide)


def _verified(loaded: TextModule, hooked: HookedModule, short: ShortInputs, hide: str | None) -> TextModel:
    provenance = loaded.provenance
    hooked = self_checks.runnable(hooked, short, provenance)
    if loaded.wrapped:
        _hash_weights(loaded, hooked, short)
    longer, shorter = (trace(hooked, short.batch(all_inputs[:1])) for all_inputs in (short.longer, short.shorter))
    hooked = replace(hooked, lookups=find_lookups(longer))
    output = choose_output(loaded, hooked, short, longer, shorter)
    hooked = replace(hooked, logits_at=output.logits_at)
    attention = choose_attention(loaded, hooked, short, longer, shorter)
    hooked = replace(hooked, sites=attention.sites)
    self_checks.verify_hooks(hooked, short)

    no_gradients = self_checks.gradient_problem(hooked, short)
    zeros_hide = bool(hooked.lookups) and self_checks.embeddings_carry_everything(hooked, short)
    if not zeros_hide and not no_gradients:
        provenance.notes.append("The model also reads the ids outside its embeddings, which gradients cannot see.")
    pad_id = _pad_id(loaded)
    empty = _empty_input(hooked, short, pad_id)
    ways = _hidings(hide, output.task, empty is not None, loaded)
    mask_id = loaded.encoder.mask_id

    hooked = self_checks.batched(hooked, short, provenance)
    hooked = with_speedups(hooked, short, attention.read_out)
    if hooked.sites:
        last = hooked.sites[-1]
        rows = "the predicted tokens" if output.task.per_position else _READ_OUTS[attention.read_out]
        shown = "pooling weights" if last.pooled else f"layer {len(hooked.sites)}, mean of heads, from {rows}"
        provenance.facts |= {"attention": shown, "attention_site": last.name}

    sites = tuple(Site(site.name, site.pooled, site.heads) for site in hooked.sites)
    width = max((longer.events[lookup.call].result.shape[-1] for lookup in hooked.lookups), default=256)
    hiding_id = pad_id if mask_id is None and not zeros_hide else mask_id
    traits = Traits(
        task=output.task,
        kind=Words(loaded.encoder, ways, hiding_id, baseline_id=mask_id, empty=empty or (pad_id, False)),
        sites=sites,
        no_attention=attention.no_attention,
        no_editing=attention.no_attention or attention.no_editing,
        no_gradients=no_gradients,
        max_rows=hooked.max_rows,
        batch_tokens=fitted_batch_tokens(sites, width, short.device),
        resumes=hooked.replay is not None,
        speedups=speedups_of(hooked),
    )
    return TextModel(traits, hooked, short.device, attention.read_out, output.takes_log)


def _hash_weights(loaded: TextModule, hooked: HookedModule, short: ShortInputs) -> None:
    """A checkpoint's own hash says nothing of what else its loader read."""
    outside = [("outside", tensor) for tensor in outside_weights(hooked, short.one)]
    facts, whole = loaded.provenance.facts, tensors_sha256([*loaded.module.state_dict().items(), *outside])
    facts["weights_sha256" if facts["sha256"] else "sha256"] = whole


def _pad_id(loaded: TextModule) -> int:
    if loaded.encoder.pad_id is not None:
        return loaded.encoder.pad_id
    tables = (part for part in loaded.module.modules() if isinstance(part, nn.Embedding))
    return next((table.padding_idx for table in tables if table.padding_idx is not None), 0)


def _empty_input(hooked: HookedModule, short: ShortInputs, pad_id: int) -> tuple[int, bool] | None:
    """What to give it when every unit is deleted; None if the model cannot take so short an input."""

    def works(inputs: ModelInputs) -> bool:
        return self_checks.holds(lambda: bool(hooked.run(short.batch([inputs])).isfinite().all()))

    inputs = short.longer[0]
    if short.special.any():
        return (pad_id, False) if works(at_positions(inputs, short.special)) else None
    # A module that masks its padding has nothing left to attend to, and gives NaN.
    choices = [(pad_id, False), (int(inputs[IDS][0]), True)] if hooked.lookups else [(pad_id, False)]
    return next((choice for choice in choices if works(one_token(inputs, *choice))), None)


def _hidings(wanted: str | None, task: Task, takes_short_inputs: bool, loaded: TextModule) -> tuple[str, ...]:
    if task.per_position:
        if wanted == "delete":
            raise AuditError("Deleting words would remove the ones whose prediction is explained. Use --hide mask.")
        return ("mask",)
    if takes_short_inputs:
        return ("mask", "delete") if wanted == "mask" else ("delete", "mask")
    if wanted == "delete":
        raise AuditError("The model cannot take very short inputs, so words cannot be deleted. Use --hide mask.")
    if wanted is None:
        loaded.provenance.notes.append("The model cannot take very short inputs, so words were masked, not deleted.")
    return ("mask",)
