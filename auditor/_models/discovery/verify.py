"""Turns a module that reads ids into a verified `Model`, and leaves the module as it was found."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from auditor._core.example import Example, ModelInputs
from auditor._core.hooks import Hooks, Site
from auditor._core.input_kind import LONGEST
from auditor._core.model import Model, Traits
from auditor._core.task import Task
from auditor._data import Record
from auditor._hooks.find_layers import find_layers
from auditor._hooks.find_lookups import find_lookups, positions_in
from auditor._hooks.find_weights import Traces
from auditor._hooks.hooked_module import IDS, HookedModule
from auditor._hooks.mode import LOOKUPS
from auditor._hooks.state import State
from auditor._hooks.trace import trace
from auditor._models.data_shape import LabelHint
from auditor._models.discovery import self_checks
from auditor._models.discovery.attention import Choice, choose_attention
from auditor._models.discovery.batch_size import fitted_batch_tokens, longest_input
from auditor._models.discovery.output import choose_output
from auditor._models.discovery.padding import ignores_padding, note_effect_of_padding, note_weight_on_padding
from auditor._models.discovery.read_out import holds_on
from auditor._models.discovery.served import Served
from auditor._models.discovery.short_inputs import ShortInputs, agree
from auditor._models.discovery.speedups import speedups_of, with_speedups
from auditor._models.discovery.weights_in_use import sha256_in_use
from auditor._models.inputs.encoders import WordEncoder
from auditor._models.inputs.padding import Padding, pad_id_of
from auditor._models.inputs.words import Words, at_positions, masked, one_token
from auditor._models.loaded import TextModule
from auditor._models.text_model import TextModel
from auditor._models.torch_model import frozen, on_device
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed

_READ_OUTS = {
    "first": "the first token",
    "last": "the last token",
    "words": "all words",
    "mean": "all tokens",
    "found": "the tokens that the head reads",
}
_LEVELS = {
    "words": "each word's weight within its sentence",
    "sentences": "the weight of each word's sentence",
    "words and sentences": "each word's weight times its sentence's",
}
_CHEAP_LENGTH = 4096  # longer inputs wait until it is known what fits in memory
_SPLIT_WORDS = 41
_ANOTHER_WAY = Cause("another-way", "on some inputs the model computes its attention in another way", "auditor")


def verify(
    loaded: TextModule, hide: str | None, hint: LabelHint | None, examples: Sequence[Example], device: torch.device
) -> Model:
    """`examples` come in drawing order, and then the longest."""
    module = on_device(loaded.module, device, loaded.provenance, loaded.borrowed)
    is_wide = any(parameter.dtype == torch.float64 for parameter in module.parameters())
    hooked = HookedModule(module, loaded.call, dtype=torch.float64 if is_wide else torch.float32)
    words = Words(loaded.encoder, padding=loaded.padding, columns=loaded.columns)
    cheap = [each for each in examples if each.length <= _CHEAP_LENGTH] or [words.encode(examples[0].record, 512)]
    with frozen(module):
        found = State(module)
        short = self_checks.working_inputs(hooked, cheap, words.limit or 10**9, device)
        served = Served.of(loaded, self_checks.runnable(hooked, short, loaded.provenance), device, cheap, found)
        whole = [each for each in examples if not each.truncated or each.length != LONGEST]
        natural = short.natural(cheap, words.limit or 10**9)
        if with_sentences := _with_sentences(served, short, cheap, words.limit or 10**9):
            short, served.plain = with_sentences, replace(served.plain, by_callers=True)
        return _verified(loaded, served, short, natural, whole, hide, hint)


def _with_sentences(served: Served, short: ShortInputs, examples: Sequence[Example], limit: int) -> ShortInputs | None:
    """A model that splits its input shows how only on inputs that have something to split."""
    lines = {}
    for real in served.reals:
        seen = trace(served.plain, real.batch, LOOKUPS)
        if (lookups := find_lookups(seen)) and all(lookup.followed for lookup in lookups):
            lines[real.example] = positions_in(seen, lookups[0]).shape[1]
    if not (split := [example for example, count in lines.items() if count > 1]):
        return None
    first = min(split, key=lambda example: example.length)
    others = [each for each in examples if each is not first]
    natural = short.natural([first, *others], limit, max(_SPLIT_WORDS, len(first.content)))
    runs = self_checks.holds(
        lambda: all(served.plain.run(short.batch([each])).isfinite().all() for each in natural.all_inputs)
    )
    return natural if runs else short


def _verified(
    loaded: TextModule,
    served: Served,
    short: ShortInputs,
    natural: ShortInputs,
    examples: Sequence[Example],
    hide: str | None,
    hint: LabelHint | None,
) -> TextModel:
    provenance, hooked = loaded.provenance, served.plain
    if loaded.wrapped:
        _hash_weights(loaded, hooked, short)
    # A library's own heads have no weights but their softmaxes.
    wide = loaded.wrapped and not type(hooked.module).__module__.startswith(("transformers.", "peft."))
    longer, shorter = (trace(hooked, short.batch(each[:1]), wide=wide) for each in (short.longer, short.shorter))
    hooked = replace(hooked, lookups=find_lookups(longer))
    output = choose_output(loaded, hooked, short, longer, shorter, hint)
    hooked = replace(hooked, logits_at=output.logits_at)
    attention = choose_attention(loaded, hooked, short, Traces.of(longer, shorter), output.task.per_position)
    longest = longest_input([Site(site.name, site.pooled, site.heads) for site in attention.sites], short.device)
    served.add_longest(each for each in examples if each.length <= (longest or each.length))
    hooked, attention = _as_on_real_records(hooked, attention, served)
    note_effect_of_padding(loaded, hooked, examples, short.device)
    if hooked.sites:
        note_weight_on_padding(loaded, hooked, served, attention.read_out)

    no_gradients = self_checks.gradient_problem(hooked, short)
    zeros_hide = bool(hooked.lookups) and self_checks.embeddings_carry_everything(hooked, short)
    if not zeros_hide and not no_gradients:
        provenance.notes.append("The model also reads the ids outside its embeddings, which gradients cannot see.")
    pad_id = pad_id_of(loaded.module, loaded.encoder) or 0
    keeps_length = not (loaded.padding and loaded.padding.length) and (short.is_fixed or _pads(loaded, examples[0]))
    empty = None if keeps_length else _empty_input(hooked, short, pad_id, loaded.padding)
    ways = _hidings(hide, output.task, empty is not None, loaded)
    mask_id = loaded.encoder.mask_id

    # Past the last attention, a head that reads one token leaves the others' states unused, and they are not computed.
    is_narrow = attention.read_out in ("first", "last")
    layers = find_layers(
        hooked.module, longer, shorter, hooked.sites, hooked.sites[-1].call if is_narrow and hooked.sites else None
    )
    hooked = replace(hooked, layers=() if hooked.followed else layers)
    hooked = self_checks.batched(hooked, short, natural, provenance)
    faster = with_speedups(hooked, short, attention.read_out)
    if self_checks.holds(lambda: served.differing(faster) is None):
        hooked = faster
    else:
        served.require(hooked)
    if hooked.sites:
        provenance.facts |= {"attention": _in_words(attention, output.task), "attention_site": hooked.sites[-1].name}

    sites = tuple(
        Site(
            site.name,
            site.pooled,
            site.heads,
            site.gates,
            site.keys != "positions",
            site.keys in ("words", "sentences"),
        )
        for site in hooked.sites
    )
    width = max((longer.events[lookup.call].result.shape[-1] for lookup in hooked.lookups), default=256)
    hiding_id = pad_id if mask_id is None and not zeros_hide else mask_id
    blank_id = _idle_id(hooked, short, loaded) if hiding_id is None else None
    pads = not output.task.per_position and ignores_padding(loaded, hooked, served, short.device)
    traits = Traits(
        task=output.task,
        kind=Words(
            loaded.encoder, ways, hiding_id, mask_id, empty or (pad_id, False), loaded.padding, loaded.columns, blank_id
        ),
        sites=sites,
        no_attention=attention.no_attention,
        no_editing=attention.no_attention or attention.no_editing,
        no_gradients=no_gradients,
        longest=longest,
        max_rows=hooked.max_rows,
        batch_tokens=fitted_batch_tokens(sites, width, short.device),
        resumes=hooked.replay is not None,
        pads=pads,
        speedups=speedups_of(hooked, pads),
    )
    return TextModel(traits, hooked, short.device, served, attention, output.width, output.takes_log, pad_id)


def _as_on_real_records(hooked: HookedModule, attention: Choice, served: Served) -> tuple[HookedModule, Choice]:
    """What was found on short inputs is kept only if real ones have it too. Reading it must change no output."""

    def can_read(hooked: HookedModule) -> bool:
        copies = Hooks(lambda _, embedded: embedded, lambda _, weights, __: weights.clone(), range(len(hooked.sites)))
        try:
            differing = served.differing(hooked, copies)
        except (ModelFailed, RuntimeError):  # the call is not made, or its tensor has another shape
            return False
        if differing:
            served.require(hooked)
            raise AuditError(
                "The model's output changes when its embeddings and attention are read, so nothing measured "
                "could be trusted. If its forward pass is compiled or scripted, load the plain module."
            )
        return True

    if not can_read(replace(hooked, sites=attention.sites)):
        hooked = hooked if can_read(hooked) else replace(hooked, lookups=())
        if not can_read(replace(hooked, sites=attention.sites)):
            attention = Choice(no_attention=_ANOTHER_WAY)
    hooked = replace(hooked, sites=attention.sites)
    reals = ((real.example, real.batch) for real in served.reals[:2])
    if not holds_on(attention.read_out, hooked, len(hooked.sites) - 1, reals):
        attention = replace(attention, read_out="found")
    return hooked, attention


def _in_words(attention: Choice, task: Task) -> str:
    site = attention.sites[-1]
    if site.is_nested:
        return _LEVELS[site.keys]
    if site.added_query:
        return "the last layer, mean of heads, from the token that the model puts first"
    if site.pooled:
        return ("a gate on each token" if site.gates else "pooling weights") + (
            ", in the explained label's row" if attention.row_per_label else ""
        )
    rows = "the predicted tokens" if task.per_position else _READ_OUTS[attention.read_out]
    return f"layer {len(attention.sites)}, mean of heads, from {rows}"


def _hash_weights(loaded: TextModule, hooked: HookedModule, short: ShortInputs) -> None:
    """A checkpoint's own hash says nothing of what else its loader read."""
    facts, whole = loaded.provenance.facts, sha256_in_use(hooked, short.one)
    facts["weights_sha256" if facts["sha256"] else "sha256"] = whole


def _idle_id(hooked: HookedModule, short: ShortInputs, loaded: TextModule) -> int | None:
    """One that the model makes nothing of once its embedding is zeroed: the unknown word's, if that will do."""
    inputs, every_other = short.longer[0], ~short.special & (np.arange(len(short.special)) % 2 == 0)

    def output(inputs: ModelInputs) -> Tensor:
        return hooked.run(short.batch([masked(inputs, every_other, None)]))

    def is_idle(token: int) -> bool:
        return self_checks.holds(lambda: agree(output(inputs), output(masked(inputs, every_other, token))))

    unknown = getattr(loaded.encoder, "unknown_ids", ())
    return next(filter(is_idle, [*unknown[:1], *inputs[IDS][~short.special][:3].tolist()]), None)


def _pads(loaded: TextModule, example: Example) -> bool:
    """Whether the tokenizer gives every text one length, which deleting a word would change."""
    if not isinstance(loaded.encoder, WordEncoder):
        return False
    return self_checks.holds(lambda: loaded.encoder.encode(Record(0, ""), LONGEST).length == example.length)


def _empty_input(
    hooked: HookedModule, short: ShortInputs, pad_id: int, padding: Padding | None
) -> tuple[int, bool] | None:
    """What to give it when every unit is deleted; None if the model cannot take so short an input."""

    def works(inputs: ModelInputs) -> bool:
        batch = short.batch([padding.of_inputs(inputs) if padding else inputs])
        return self_checks.holds(lambda: bool(hooked.run(batch).isfinite().all()))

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
