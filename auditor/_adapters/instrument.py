"""Turns a loaded subject into a verified `Model`, and leaves the module as it was found."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import nn

from auditor._adapters import self_checks
from auditor._adapters.attention_choice import choose_attention
from auditor._adapters.batch_size import fitted_batch_tokens
from auditor._adapters.output_choice import choose_output
from auditor._adapters.shortcuts import with_shortcuts
from auditor._adapters.subject import Subject
from auditor._adapters.tasks import Task
from auditor._adapters.text_model import TextModel, at_positions, one_token
from auditor._adapters.trials import Trials
from auditor._adapters.weights_in_use import outside_weights, tensors_sha256
from auditor._errors import AuditError
from auditor._model import Example, Feed, Model, Site, Traits
from auditor._tapping.trace import find_lookups, trace
from auditor._tapping.wiring import IDS, Wiring

_READ_OUTS = {
    "first": "the first token",
    "last": "the last token",
    "words": "all words",
    "mean": "all tokens",
}


@contextmanager
def instrumented(
    subject: Subject, examples: Sequence[Example], hide: str | None, device: torch.device
) -> Iterator[Model]:
    with _prepared(subject, device) as module, torch.no_grad():
        if subject.own_model:
            yield subject.own_model(device)
            return
        wiring = Wiring(module, subject.call)
        trials = self_checks.working_trials(wiring, examples, subject.encoder.limit or 10**9, device)
        yield _verified(subject, wiring, trials, hide)


@contextmanager
def _prepared(subject: Subject, device: torch.device) -> Iterator[nn.Module]:
    module = subject.module
    tensors = [*module.parameters(), *module.buffers()]
    narrow = any(tensor.dtype in (torch.float16, torch.bfloat16) for tensor in tensors)
    if narrow or any(tensor.device != torch.empty(0, device=device).device for tensor in tensors):
        module = (copy.deepcopy(module) if subject.borrowed else module).to(device)
    if narrow:
        module.float()
        subject.provenance.notes.append("The weights are half precision; the audit ran in float32.")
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


def _verified(subject: Subject, wiring: Wiring, trials: Trials, hide: str | None) -> TextModel:
    provenance = subject.provenance
    wiring = self_checks.runnable(wiring, trials, provenance)
    if subject.wrapped:
        _hash_weights(subject, wiring, trials)
    longer, shorter = (trace(wiring, trials.batch(feeds[:1])) for feeds in (trials.longer, trials.shorter))
    wiring = replace(wiring, lookups=find_lookups(longer))
    output = choose_output(subject, wiring, trials, longer, shorter)
    wiring = replace(wiring, logits_at=output.logits_at)
    attention = choose_attention(subject, wiring, trials, longer, shorter)
    wiring = replace(wiring, sites=attention.sites)
    self_checks.verify_instruments(wiring, trials)

    no_gradients = self_checks.gradient_problem(wiring, trials)
    zeros_hide = bool(wiring.lookups) and self_checks.embeddings_carry_everything(wiring, trials)
    if not zeros_hide and not no_gradients:
        provenance.notes.append("The model also reads the ids outside its embeddings, which gradients cannot see.")
    pad_id = _pad_id(subject)
    empty = _empty_input(wiring, trials, pad_id)
    hide = _hiding(hide, output.task, empty is not None, subject)
    mask_id = subject.encoder.mask_id

    wiring = self_checks.batched(wiring, trials, provenance)
    wiring = with_shortcuts(wiring, trials, attention.read_out)
    if wiring.sites:
        last = wiring.sites[-1]
        rows = "the predicted tokens" if output.task.per_position else _READ_OUTS[attention.read_out]
        shown = "pooling weights" if last.pooled else f"layer {len(wiring.sites)}, mean of heads, from {rows}"
        provenance.facts |= {"attention": shown, "attention_site": last.name}

    sites = tuple(Site(site.name, site.pooled, site.heads) for site in wiring.sites)
    width = max((longer.events[lookup.call].result.shape[-1] for lookup in wiring.lookups), default=256)
    traits = Traits(
        task=output.task.name,
        labels=output.task.labels,
        hide=hide,
        sites=sites,
        no_attention=attention.no_attention,
        no_editing=attention.no_attention or attention.no_editing,
        no_gradients=no_gradients,
        max_rows=wiring.max_rows,
        batch_tokens=fitted_batch_tokens(sites, width, trials.device),
        resumes=wiring.replay is not None,
    )
    return TextModel(
        traits,
        wiring,
        output.task,
        trials.device,
        attention.read_out,
        output.takes_log,
        mask_id=pad_id if mask_id is None and not zeros_hide else mask_id,
        baseline_id=mask_id,
        empty=empty or (pad_id, False),
    )


def _hash_weights(subject: Subject, wiring: Wiring, trials: Trials) -> None:
    """A checkpoint's own hash says nothing of what else its loader read."""
    outside = [("outside", tensor) for tensor in outside_weights(wiring, trials.one)]
    facts, whole = subject.provenance.facts, tensors_sha256([*subject.module.state_dict().items(), *outside])
    facts["weights_sha256" if facts["sha256"] else "sha256"] = whole


def _pad_id(subject: Subject) -> int:
    if subject.encoder.pad_id is not None:
        return subject.encoder.pad_id
    tables = (part for part in subject.module.modules() if isinstance(part, nn.Embedding))
    return next((table.padding_idx for table in tables if table.padding_idx is not None), 0)


def _empty_input(wiring: Wiring, trials: Trials, pad_id: int) -> tuple[int, bool] | None:
    """What to feed when every unit is deleted; None if the model cannot take so short an input."""

    def works(feed: Feed) -> bool:
        return self_checks.holds(lambda: bool(wiring.run(trials.batch([feed])).isfinite().all()))

    feed = trials.longer[0]
    if trials.special.any():
        return (pad_id, False) if works(at_positions(feed, trials.special)) else None
    # A module that masks its padding has nothing left to attend to, and gives NaN.
    choices = [(pad_id, False), (int(feed[IDS][0]), True)] if wiring.lookups else [(pad_id, False)]
    return next((choice for choice in choices if works(one_token(feed, *choice))), None)


def _hiding(wanted: str | None, task: Task, takes_short_inputs: bool, subject: Subject) -> str:
    if task.per_position:
        if wanted == "delete":
            raise AuditError("Deleting words would remove the ones whose prediction is explained. Use --hide mask.")
        return "mask"
    if takes_short_inputs or wanted == "mask":
        return wanted or "delete"
    if wanted == "delete":
        raise AuditError("The model cannot take very short inputs, so words cannot be deleted. Use --hide mask.")
    subject.provenance.notes.append("The model cannot take very short inputs, so words were masked, not deleted.")
    return "mask"
