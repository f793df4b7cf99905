"""Finds out how a module can be run, and proves that the auditor's view of it is the module's own."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from auditor._core.devices import is_out_of_memory
from auditor._core.example import Example, ModelInputs
from auditor._core.hooks import Hooks
from auditor._core.model import Provenance
from auditor._core.precision import with_gradients
from auditor._hooks.find_lookups import find_lookups
from auditor._hooks.find_weights import Traces, find_weights
from auditor._hooks.hooked_module import IDS, Batch, HookedModule
from auditor._hooks.mode import OTHER
from auditor._hooks.sites import Weights
from auditor._hooks.trace import trace
from auditor._models.discovery.randomness import repeatable
from auditor._models.discovery.short_inputs import ShortInputs, agree, agree_closely
from auditor._models.torch_model import stack
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.failures import NOT_FINITE, ModelFailed, described

_LARGEST_FIXED_BATCH = 1024
SCRIPTED = Cause("scripted", "the model is TorchScript, which shows nothing of its inside; load the plain module")


def holds(check: Callable[[], bool]) -> bool:
    """For a self-check whose failure only rules out a faster or richer way to run the model."""
    try:
        return check()
    except Exception:
        return False


def working_inputs(hooked: HookedModule, examples: Sequence[Example], limit: int, device: torch.device) -> ShortInputs:
    """Made only of the records that the model can read, so that one bad record cannot spoil every self-check."""

    def runs_on(working: HookedModule, all_inputs: list[ModelInputs]) -> bool:
        return holds(lambda: all(working.run(stack([inputs], device)).isfinite().all() for inputs in all_inputs))

    everything = ShortInputs.of(examples, limit, device)
    if runs_on(hooked, everything.all_inputs):
        return everything
    for is_fixed, example in product((False, True), examples):
        with suppress(ModelFailed):
            working = _with_working_batch_size(hooked, own := ShortInputs.of([example], limit, device, is_fixed))
            if runs_on(working, own.all_inputs):
                others = [each for each in examples if runs_on(working, [each.inputs])]
                readable = ShortInputs.of(others, limit, device, is_fixed)
                return readable if runs_on(working, readable.all_inputs) else own
    return everything


def runnable(hooked: HookedModule, short: ShortInputs, provenance: Provenance) -> HookedModule:
    """One row at a time, repeatably: the reference that everything else is compared with."""
    hooked = _with_working_batch_size(hooked, short)
    if hooked.fill > 2:
        provenance.notes.append(f"The model runs only on batches of {hooked.fill}, so smaller ones are filled.")
    if not hooked.run(short.batch([short.real])).isfinite().all():
        message = "The model's output is not finite. Check its weights for NaN, or use another checkpoint."
        raise ModelFailed(message, NOT_FINITE)
    return repeatable(hooked, short, provenance)


def _with_working_batch_size(hooked: HookedModule, short: ShortInputs) -> HookedModule:
    real = short.batch([short.real])

    def works(fill: int) -> bool:
        filled = replace(hooked, fill=fill)
        return all(filled.run(batch).numel() > 0 for batch in (real, short.one))

    try:
        works(1)
    except ModelFailed as failure:
        error = failure.__cause__ or failure
        stated = [
            value for part in hooked.module.modules() for name, value in vars(part).items() if "batch" in name.lower()
        ]
        mentioned = [int(number) for number in re.findall(r"\d{1,4}", str(error))]
        for fill in dict.fromkeys([2, *(n for n in stated if type(n) is int), *mentioned, 4, 8, 16, 32, 64, 128]):
            if 1 < fill <= _LARGEST_FIXED_BATCH and holds(lambda fill=fill: works(fill)):  # type: ignore[misc]
                return replace(hooked, fill=fill)
        if holds(lambda: hooked.run(short.one).numel() > 0):
            raise  # it can be called, so the fault lies in this input's length or words
        cause, quote = described(error)
        raise ModelFailed(
            f"The model failed on a first input ({cause}). Check that the tokenizer is the model's own. "
            "For your own module, pass `call=` to auditor.wrap: it gets ids as [rows, length], never padded.",
            quote=quote,
        ) from error
    return hooked


def is_scripted(module: nn.Module) -> bool:
    return any(isinstance(part, torch.jit.ScriptModule) for part in module.modules())


def is_quantised(module: nn.Module) -> bool:
    kinds = (type(part) for part in module.modules())
    # Any module may hold a FloatFunctional, so as to be quantised later.
    return any(".nn.quantized." in kind.__module__ and "Functional" not in kind.__name__ for kind in kinds)


def noticed(hooked: HookedModule, short: ShortInputs, hooks: Hooks) -> bool:
    """Whether the edit reaches the output at all."""
    unedited = Hooks(attention=lambda _, weights, __: weights.clone(), sites=hooks.sites)

    def on(inputs: ModelInputs, one: Hooks, other: Hooks) -> bool:
        batch = short.batch([inputs])
        return not torch.equal(hooked.run(batch, one), hooked.run(batch, other))

    if any(on(inputs, unedited, hooks) for inputs in short.longer[:2]):
        return True
    # These texts may lack the words that the model responds to. Noise in the embeddings stands in for them.
    return not hooks.embeddings and on(
        short.longer[2], *(replace(each, embeddings=jittered) for each in (unedited, hooks))
    )


def jittered(_: int, embedded: Tensor) -> Tensor:
    noise = torch.randn(embedded.shape[1:], generator=torch.Generator().manual_seed(0))
    return embedded + noise.to(embedded) * (float(embedded.std()) or 1.0)


def gradient_problem(hooked: HookedModule, short: ShortInputs) -> Cause | None:
    if not hooked.lookups and is_scripted(hooked.module):
        return SCRIPTED
    if not hooked.lookups:
        return Cause("no-embedding", "no embedding of the input's ids was found in the model")
    if not noticed(hooked, short, Hooks(jittered)):
        return Cause("embeddings-unused", "the model's output does not depend on its embeddings")
    if is_quantised(hooked.module):
        return Cause("quantised", "no gradient passes the model's quantised layers")

    def flows(batch: Batch, edit: Callable[[int, Tensor], Tensor]) -> bool:
        leaves: list[Tensor] = []

        def detached(number: int, embedded: Tensor) -> Tensor:
            if torch.is_inference_mode_enabled():
                raise AuditError("the model is called inside torch.inference_mode(); use torch.no_grad()")
            leaves.append(edit(number, embedded).detach().requires_grad_())
            return leaves[-1]

        with with_gradients():
            output = hooked.run(batch, Hooks(detached))
            if not output.requires_grad:
                raise AuditError("the output is detached from them, as a NumPy array is")
            # Unequal weights, since outputs may have a constant sum.
            weighted = (output * torch.arange(1, output.shape[1] + 1, device=output.device)).sum()
            return any(each.any() for each in torch.autograd.grad(weighted, leaves, materialize_grads=True))

    try:
        if flows(short.one, lambda _, embedded: embedded) or flows(short.batch([short.real]), jittered):
            return None
        why = "it is 0 on every input that was tried"
    except AuditError as error:
        why = described(error.__cause__)[0] if error.__cause__ else str(error)
    except Exception as error:
        if is_out_of_memory(error):
            raise AuditError("The model's backward pass does not fit in memory. Use a larger machine.") from error
        why = described(error.__cause__ or error)[0]
    return Cause("no-gradient", "no gradient reaches the embeddings ({why})").of(why=why)


def embeddings_carry_everything(hooked: HookedModule, short: ShortInputs) -> bool:
    """Whether one input with another's embeddings gives the other's output."""
    others: dict[int, Tensor] = {}
    expected = hooked.run(short.batch([_with_other_words(hooked, short)]), Hooks(others.setdefault))
    return agree(expected, hooked.run(short.one, Hooks(lambda number, _: others[number])))


def _with_other_words(hooked: HookedModule, short: ShortInputs) -> ModelInputs:
    """A model that splits the ids must split these alike, so the first and last of each line stay."""
    inputs, ids = short.longer[0], short.longer[1][IDS]
    if hooked.followed:
        own = inputs[IDS]
        lines = [line[line >= 0] for line in hooked.positions(short.one)[0].cpu().numpy()]
        inner = np.concatenate([line[1:-1] for line in lines])
        inner = inner[~short.special[inner]]
        ids = own.copy()
        ids[inner] = np.roll(own[inner], 1)
    return {**inputs, IDS: ids}


def batched(single: HookedModule, short: ShortInputs, natural: ShortInputs, provenance: Provenance) -> HookedModule:
    """Many rows to a pass, if each row then gets just what it gets alone. `natural` rows differ as the data's do."""

    def is_alike(hooked: HookedModule) -> bool:
        together, first = (_everything(hooked, batch, 0) for batch in (short.batch(short.longer), short.one))
        return all(
            agree_closely(torch.cat(parts), found) and agree(parts[0], own)
            for *parts, found, own in zip(*expected, together, first, strict=True)
        )

    expected = [_everything(single, short.batch([inputs]), row) for row, inputs in enumerate(short.longer)]
    try:
        plain = torch.cat([single.run(natural.batch([inputs])) for inputs in natural.longer])
    except ModelFailed:
        plain = None
    choices = [(single.fill, single.fill)] if single.fill > 2 else [(None, single.fill), (None, 2)]
    for max_rows, fill in choices:
        try:
            hooked = _for_batches(replace(single, max_rows=max_rows, fill=fill), short)
            if is_alike(hooked) and (plain is None or agree_closely(plain, hooked.run(natural.batch(natural.longer)))):
                return hooked
        except Exception:  # many modules take one row only
            continue
    provenance.notes.append("The model fails on a batch, or lets its rows affect each other, so they ran one by one.")
    return single


def _for_batches(hooked: HookedModule, short: ShortInputs) -> HookedModule:
    """The same calls, with the layouts that they have in a batch."""
    wide = any(site.gates or site.is_nested or site.call.kind.startswith(OTHER) for site in hooked.sites)
    traces = Traces.of(*(trace(hooked, short.batch(each), wide=wide) for each in (short.longer, short.shorter)))
    lookups = {lookup.call: lookup for lookup in find_lookups(traces.longer)}
    sites = {(site.call, site.keys): site for site in find_weights(traces)}

    def laid_out(site: Weights) -> Weights:
        found = sites[site.call, site.keys]
        return replace(site, axes=found.axes, words=found.words)

    return replace(
        hooked,
        lookups=tuple(lookups[lookup.call] for lookup in hooked.lookups),
        sites=tuple(map(laid_out, hooked.sites)),
    )


def _everything(hooked: HookedModule, batch: Batch, first_row: int) -> list[Tensor]:
    """The output, and every tensor read, under edits that differ from row to row."""
    rows = torch.arange(len(batch[IDS]), device=batch[IDS].device) + first_row
    seen = [hooked.run(batch)]

    def scale(_: int, embedded: Tensor) -> Tensor:
        seen.append(embedded.clone())
        return embedded * (1 - rows / 8)[:, None, None]

    def tilt(number: int, weights: Tensor, _: Tensor) -> Tensor:
        seen.append(weights.clone())
        return tilted(weights, rows)

    output = hooked.run(batch, Hooks(scale, tilt, range(len(hooked.sites))))
    return [*seen, output]


def tilted(weights: Tensor, rows: Tensor) -> Tensor:
    peak = torch.nn.functional.one_hot((rows + 1) % weights.shape[-1], weights.shape[-1])
    return (weights + peak[:, None, None]) / 2
