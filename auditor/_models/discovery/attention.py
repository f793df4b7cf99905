"""Decides which of a module's normalised tensors is "its attention", and how the head reads it."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from auditor._core.hooks import Hooks
from auditor._hooks.hooked_module import HookedModule, Weights
from auditor._hooks.trace import Trace, find_weights, has_degenerate_softmax, last_resized, same_values
from auditor._models.discovery.read_out import ReadOut, find_read_out, has_a_row_per_label
from auditor._models.discovery.self_checks import holds, noticed
from auditor._models.discovery.short_inputs import ShortInputs
from auditor._models.loaded import TextModule
from auditor._util.causes import Cause
from auditor._util.errors import AuditError

_WRONG_AXIS = Cause("wrong-axis", "the model's softmax runs over the wrong axis, so every weight is 1")
_NO_WEIGHTS = Cause("no-attention", "the model computes no weights that sum to 1 over its input")
_ENCODER_DECODER = Cause("encoder-decoder", "an encoder-decoder has no single heatmap of attention")
_NOT_TOKENS = Cause("not-over-tokens", "the model's last attention is not over the input's own tokens")
_BYPASSED = Cause("weights-bypassed", "the attention's scores reach the output, but not through its weights")


@dataclass(frozen=True)
class Choice:
    sites: tuple[Weights, ...] = ()
    read_out: ReadOut = "mean"
    row_per_label: bool = False
    no_attention: Cause | None = None
    no_editing: Cause | None = None


def choose_attention(
    loaded: TextModule, hooked: HookedModule, short: ShortInputs, longer: Trace, shorter: Trace, per_position: bool
) -> Choice:
    candidates, resized = find_weights(longer, shorter), last_resized(longer, shorter)
    if loaded.attention is None and not any(site.pooled for site in candidates[-1:]) and _decodes(longer):
        return Choice(no_attention=_ENCODER_DECODER)
    if loaded.attention is None and resized and not any(_is_returned(site, longer) for site in candidates):
        order = list(longer.events)
        if not candidates or order.index(candidates[-1].call) < order.index(resized):
            return Choice(no_attention=_NOT_TOKENS)
    if not candidates and loaded.attention is None:
        if has_degenerate_softmax(longer, shorter):
            return Choice(no_attention=_WRONG_AXIS)
        return Choice(no_attention=_NO_WEIGHTS)

    hooked = replace(hooked, sites=candidates)
    used = [site for number, site in enumerate(candidates) if _is_used(hooked, short, number)]
    returned = [site for site in candidates if _is_returned(site, longer)]
    if loaded.attention is not None:
        chosen = _named(loaded.attention, candidates)
    else:
        # What the module hands out is what its users draw, even if something else does the work.
        chosen = ([site for site in returned if site in used] or returned or used or candidates)[-1]
        rivals = [site for site in candidates if site.pooled and site != chosen]
        if rivals:
            messages = loaded.provenance.notes if returned == [chosen] else loaded.provenance.warnings
            messages.append(
                f"The model has several attentions: {_listed(candidates)}. Number "
                f"{candidates.index(chosen) + 1} was audited; choose another with `attention=` in auditor.wrap."
            )

    number = candidates.index(chosen)
    sites = (*(site for site in candidates[:number] if not site.pooled and site in used), chosen)
    if chosen in used and chosen.pooled:
        return Choice(sites, row_per_label=not per_position and has_a_row_per_label(hooked, number, short))
    if chosen in used:
        return Choice(sites, "mean" if per_position else find_read_out(hooked, number, short))
    if holds(lambda: _scores_act_elsewhere(hooked, short, number)):
        return Choice(sites, no_editing=_BYPASSED)
    loaded.provenance.warnings.append(
        f"The model computes the attention at {chosen.name}, but replacing it does not change the output."
    )
    return Choice(sites)


def _is_used(hooked: HookedModule, short: ShortInputs, number: int) -> bool:
    return noticed(hooked, short, Hooks(attention=lambda _, weights, __: weights * 0, sites=[number]))


def _is_returned(site: Weights, seen: Trace) -> bool:
    weights = seen.events[site.call].result
    over_heads = site.standard(weights, len(seen.ids)).mean(1)
    return any(
        isinstance(leaf, Tensor) and (same_values(weights, leaf) or same_values(over_heads, leaf))
        for leaf in pytree.tree_leaves(seen.result)
    )


def _named(wanted: str | int, candidates: tuple[Weights, ...]) -> Weights:
    for number, site in reversed(list(enumerate(candidates, 1))):
        module, _, place = site.name.rstrip(")").rpartition(" (")
        if str(wanted) in (str(number), site.name, place) or f"{module}.".startswith(f"{wanted}."):
            return site
    remedy = f"Give the number or the name of one of: {_listed(candidates)}" if candidates else "It has none"
    raise AuditError(f"The model has no attention '{wanted}'. {remedy}.")


def _listed(candidates: tuple[Weights, ...]) -> str:
    return "; ".join(f"{number}: {site.name}" for number, site in enumerate(candidates, 1))


def _decodes(seen: Trace) -> bool:
    """Whether a decoder ran over an encoder's output."""
    ran = {done.module for done in seen.returns}
    wholes = (part for part in ran if getattr(getattr(part, "config", None), "is_encoder_decoder", False))
    return any(isinstance(part, nn.TransformerDecoderLayer) for part in ran) or any(
        getattr(whole, "decoder", None) in ran for whole in wholes
    )


def _scores_act_elsewhere(hooked: HookedModule, short: ShortInputs, number: int) -> bool:
    """As when a module pools with exp(scores) and takes the softmax only to show it."""
    sources: list[Tensor] = []

    def keep_scores(_: int, weights: Tensor, scores: Tensor) -> Tensor:
        sources.append(scores)
        return weights

    with torch.enable_grad():
        hooks = Hooks(lambda _, embedded: embedded.detach().requires_grad_(), keep_scores, [number])
        output = hooked.run(short.one, hooks).sum()
        (scores,) = sources
        base = scores if scores._base is None else scores._base
        (gradient,) = torch.autograd.grad(output, base, materialize_grads=True)
    # The scores may be one slice of a wider tensor, whose other slices do not count.
    laid_out = gradient.new_empty_strided(base.shape, base.stride()).copy_(gradient)
    return bool(
        laid_out.as_strided(scores.shape, scores.stride(), scores.storage_offset() - base.storage_offset()).any()
    )
