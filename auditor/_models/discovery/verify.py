"""Turns a loaded subject into a verified `Model`, and leaves the module as it was found."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import nn

from auditor._core.model import Example, Model, ModelInputs, Site, Traits
from auditor._hooks.hooked_module import IDS, HookedModule
from auditor._hooks.trace import find_lookups, trace
from auditor._models.discovery import self_checks
from auditor._models.discovery.attention import choose_attention
from auditor._models.discovery.batch_size import fitted_batch_tokens
from auditor._models.discovery.output import choose_output
from auditor._models.discovery.short_inputs import ShortInputs
from auditor._models.discovery.speedups import with_speedups
from auditor._models.discovery.text_model import TextModel, at_positions, one_token
from auditor._models.discovery.weights_in_use import outside_weights, tensors_sha256
from auditor._models.loaded import LoadedModel
from auditor._models.targets.tasks import Task
from auditor._util.errors import AuditError

_READ_OUTS = {
    "first": "the first token",
    "last": "the last token",
    "words": "all words",
    "mean": "all tokens",
}


@contextmanager
def verified(
    loaded: LoadedModel, examples: Sequence[Example], hide: str | None, device: torch.device
) -> Iterator[Model]:
    with _prepared(loaded, device) as module, torch.no_grad():
        if loaded.own_model:
            yield loaded.own_model(device)
            return
        hooked = HookedModule(module, loaded.call)
        short = self_checks.working_inputs(hooked, examples, loaded.encoder.limit or 10**9, device)
        yield _verified(loaded, hooked, short, hide)


@contextmanager
def _prepared(loaded: LoadedModel, device: torch.device) -> Iterator[nn.Module]:
    module = loaded.module
    tensors = [*module.parameters(), *module.buffers()]
    narrow = any(tensor.dtype in (torch.float16, torch.bfloat16) for tensor in tensors)
    if narrow or any(tensor.device != torch.empty(0, device=device).device for tensor in tensors):
        module = (copy.deepcopy(module) if loaded.borrowed else module).to(device)
    if narrow:
        module.float()
        loaded.provenance.notes.append("The weights are half precision; the audit ran in float32.")
    modes = {part: part.training for part in module.modules()}
    trainable = [parameter for parameter in module.parameters() if parameter.requires_grad]
    try:
        module.eval()
        for parameter in trainable:
            parameter.requires_grad_(False)
        # TF32 would round recurrent and convolutional layers to three digits.
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            yield module
    finally:
        for part, training in modes.items():
            part.training = training
        for parameter in trainable:
            parameter.requires_grad_(True)


def _verified(loaded: LoadedModel, hooked: HookedModule, short: ShortInputs, hide: str | None) -> TextModel:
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
    self_checks.verify_instruments(hooked, short)

    no_gradients = self_checks.gradient_problem(hooked, short)
    zeros_hide = bool(hooked.lookups) and self_checks.embeddings_carry_everything(hooked, short)
    if not zeros_hide and not no_gradients:
        provenance.notes.append("The model also reads the ids outside its embeddings, which gradients cannot see.")
    pad_id = _pad_id(loaded)
    empty = _empty_input(hooked, short, pad_id)
    hide = _hiding(hide, output.task, empty is not None, loaded)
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
    traits = Traits(
        task=output.task.name,
        labels=output.task.labels,
        hide=hide,
        sites=sites,
        no_attention=attention.no_attention,
        no_editing=attention.no_attention or attention.no_editing,
        no_gradients=no_gradients,
        max_rows=hooked.max_rows,
        batch_tokens=fitted_batch_tokens(sites, width, short.device),
        resumes=hooked.replay is not None,
    )
    return TextModel(
        traits,
        hooked,
        output.task,
        short.device,
        attention.read_out,
        output.takes_log,
        mask_id=pad_id if mask_id is None and not zeros_hide else mask_id,
        baseline_id=mask_id,
        empty=empty or (pad_id, False),
    )


def _hash_weights(loaded: LoadedModel, hooked: HookedModule, short: ShortInputs) -> None:
    """A checkpoint's own hash says nothing of what else its loader read."""
    outside = [("outside", tensor) for tensor in outside_weights(hooked, short.one)]
    facts, whole = loaded.provenance.facts, tensors_sha256([*loaded.module.state_dict().items(), *outside])
    facts["weights_sha256" if facts["sha256"] else "sha256"] = whole


def _pad_id(loaded: LoadedModel) -> int:
    if loaded.encoder.pad_id is not None:
        return loaded.encoder.pad_id
    tables = (part for part in loaded.module.modules() if isinstance(part, nn.Embedding))
    return next((table.padding_idx for table in tables if table.padding_idx is not None), 0)


def _empty_input(hooked: HookedModule, short: ShortInputs, pad_id: int) -> tuple[int, bool] | None:
    """What to feed when every unit is deleted; None if the model cannot take so short an input."""

    def works(inputs: ModelInputs) -> bool:
        return self_checks.holds(lambda: bool(hooked.run(short.batch([inputs])).isfinite().all()))

    inputs = short.longer[0]
    if short.special.any():
        return (pad_id, False) if works(at_positions(inputs, short.special)) else None
    # A module that masks its padding has nothing left to attend to, and gives NaN.
    choices = [(pad_id, False), (int(inputs[IDS][0]), True)] if hooked.lookups else [(pad_id, False)]
    return next((choice for choice in choices if works(one_token(inputs, *choice))), None)


def _hiding(wanted: str | None, task: Task, takes_short_inputs: bool, loaded: LoadedModel) -> str:
    if task.per_position:
        if wanted == "delete":
            raise AuditError("Deleting words would remove the ones whose prediction is explained. Use --hide mask.")
        return "mask"
    if takes_short_inputs or wanted == "mask":
        return wanted or "delete"
    if wanted == "delete":
        raise AuditError("The model cannot take very short inputs, so words cannot be deleted. Use --hide mask.")
    loaded.provenance.notes.append("The model cannot take very short inputs, so words were masked, not deleted.")
    return "mask"
