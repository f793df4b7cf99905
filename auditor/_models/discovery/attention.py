"""Decides which of a module's normalised tensors is "its attention", and how the head reads it."""

from dataclasses import dataclass, replace
from pathlib import Path

from torch import Tensor, nn
from torch.utils import _pytree as pytree

from auditor._hooks.find_weights import Traces, find_weights, has_degenerate_softmax, last_resized
from auditor._hooks.hooked_module import HookedModule
from auditor._hooks.mode import OTHER
from auditor._hooks.sites import Weights
from auditor._hooks.trace import Trace, same_values
from auditor._models.discovery.read_out import ReadOut, find_read_out, has_a_row_per_label
from auditor._models.discovery.self_checks import SCRIPTED, holds, is_scripted
from auditor._models.discovery.short_inputs import ShortInputs
from auditor._models.discovery.weights_at_work import are_in_their_lines, is_used, reaches_output, source_acts
from auditor._models.loaded import TextModule
from auditor._util.causes import Cause
from auditor._util.errors import AuditError

_WRONG_AXIS = Cause("wrong-axis", "the model's softmax runs over the wrong axis, so every weight is 1")
_NO_WEIGHTS = Cause("no-attention", "the model computes no weights that sum to 1 over its input, and returns none")
_ENCODER_DECODER = Cause("encoder-decoder", "an encoder-decoder has no single heatmap of attention")
_NOT_TOKENS = Cause("not-over-tokens", "the model's last attention is not over the input's own tokens")
_BYPASSED = Cause("weights-bypassed", "the attention's scores reach the output, but not through its weights")
_OUT_OF_ORDER = Cause("lines-reordered", "the model weighs its sentences' words in another order than it embeds them")


@dataclass(frozen=True)
class Choice:
    sites: tuple[Weights, ...] = ()
    read_out: ReadOut = "mean"
    row_per_label: bool = False
    no_attention: Cause | None = None
    no_editing: Cause | None = None


def choose_attention(
    loaded: TextModule, hooked: HookedModule, short: ShortInputs, traces: Traces, per_position: bool
) -> Choice:
    longer = traces.longer
    candidates, resized = _candidates(traces, hooked, loaded.attention), last_resized(traces)
    returned = [site for site in candidates if _is_returned(site, longer)]
    if loaded.attention is None:
        order = list(longer.events)
        if not any(site.pooled for site in candidates[-1:]) and _decodes(longer):
            return Choice(no_attention=_ENCODER_DECODER)
        if (
            resized
            and not returned
            and all(
                order.index(site.call) < order.index(resized.place if site.looped else resized) for site in candidates
            )
        ):
            return Choice(no_attention=_NOT_TOKENS)
        if not candidates:
            absent = SCRIPTED if is_scripted(hooked.module) else _NO_WEIGHTS
            return Choice(no_attention=_WRONG_AXIS if has_degenerate_softmax(traces) else absent)

    candidates = tuple(_as_read(site, hooked, short) for site in candidates)
    used = [site for site in candidates if is_used(site, hooked, short)]
    if loaded.attention is None:
        chosen = _likeliest(loaded, candidates, used, hooked, short, longer)
    else:
        chosen = _named(loaded.attention, candidates)
    if chosen.is_nested and not holds(lambda: are_in_their_lines(chosen, hooked, short)):
        return Choice(no_attention=_OUT_OF_ORDER)

    earlier = () if chosen.is_nested or chosen.added_query else candidates[: candidates.index(chosen)]
    sites = (*(site for site in earlier if not site.pooled and site in used), chosen)
    hooked, number = replace(hooked, sites=sites), len(sites) - 1
    levels = [chosen.words, replace(chosen, keys="sentences", words=None)] if chosen.words else [chosen]
    idle = [level for level in levels if level and level not in used and not is_used(level, hooked, short)]
    if not idle and chosen.pooled:
        return Choice(sites, row_per_label=not per_position and has_a_row_per_label(hooked, number, short))
    if not idle:
        return Choice(sites, "mean" if per_position else find_read_out(hooked, number, short))
    if all(source_acts(level, hooked, short) for level in idle):
        return Choice(sites, no_editing=_BYPASSED)
    loaded.provenance.warnings.append(
        f"The model computes the attention at {idle[0].name.split(' times ')[-1]}, "
        "but replacing it does not change the output."
    )
    return Choice((*sites[:-1], replace(chosen, inert=True)))


def _candidates(traces: Traces, hooked: HookedModule, named: str | int | None) -> tuple[Weights, ...]:
    """Gates are everywhere inside layers, so they count only if they are handed out, named, or the last word."""
    found = [site for site in find_weights(traces) if site.call != hooked.logits_at]
    repeated = {call.place for call in traces.longer.events if call.ordinal}
    has_pooling = any(site.pooled and not site.gates for site in found)

    def counts(site: Weights) -> bool:
        if not site.gates or (named in site.returned_by and not any(_is_in(each, named) for each in narrower(site))):
            return True
        if site.heads > 1 or (site.call.kind == "exp" and has_pooling):
            return False
        is_sigmoid = site.call.kind == "sigmoid" and site.call.place not in repeated
        return "" in site.returned_by or (is_sigmoid and (not has_pooling or _is_in(site, named)))

    def narrower(site: Weights) -> list[Weights]:
        return [each for each in found if site.heads > 1 and not each.gates]

    return tuple(filter(counts, found))


def _as_read(site: Weights, hooked: HookedModule, short: ShortInputs) -> Weights:
    """A model may put a token of its own before the ids, and read that one."""
    if site.keys != "cells" or site.pooled or hooked.positions(short.one)[0, 0, 0] >= 0 or is_used(site, hooked, short):
        return site
    return replace(site, added_query=True) if reaches_output(site.call, hooked, short) else site


def _likeliest(
    loaded: TextModule,
    candidates: tuple[Weights, ...],
    used: list[Weights],
    hooked: HookedModule,
    short: ShortInputs,
    seen: Trace,
) -> Weights:
    """What the module hands out is what its users draw, even if something else does the work."""
    returned = [site for site in candidates if _is_returned(site, seen)]
    # One that is only computed from weights in use, such as their percentages, stands for those.
    copies = [
        site
        for site in returned
        if site.call.kind.startswith(OTHER) and site not in used and used and source_acts(site, hooked, short)
    ]
    returned = [site for site in returned if site not in copies]
    chosen = ([site for site in returned if site in used] or returned or used or list(candidates))[-1]
    if chosen.is_nested:  # both levels, if it has both
        chosen = candidates[-1]
    others = (site for site in candidates if site.pooled and site.call != chosen.call)
    # One place in the code also weighs each sentence of a loop, or serves each layer of a library's model.
    repeats = chosen.looped or "transformers" in Path(chosen.call.file).parts
    rivals = [site for site in others if site.call.place != chosen.call.place or not (repeats or site.looped)]
    if rivals:
        is_clear = returned == [chosen] or all(site.is_nested or site in copies for site in rivals)
        (loaded.provenance.notes if is_clear else loaded.provenance.warnings).append(
            f"The model has several attentions: {_listed(candidates)}. Number "
            f"{candidates.index(chosen) + 1} was audited; choose another with `attention=` in auditor.wrap."
        )
    return chosen


def _is_returned(site: Weights, seen: Trace) -> bool:
    weights = seen.events[site.call].result
    over_heads = site.standard(weights, len(seen.ids)).mean(1)
    return any(
        isinstance(leaf, Tensor) and (same_values(weights, leaf) or same_values(over_heads, leaf))
        for leaf in pytree.tree_leaves(seen.result)
    )


def _named(wanted: str | int, candidates: tuple[Weights, ...]) -> Weights:
    for number, site in reversed(list(enumerate(candidates, 1))):
        if str(wanted) in (str(number), site.name, site.keys) or (not site.words and _is_in(site, wanted)):
            return site
    remedy = f"Give the number or the name of one of: {_listed(candidates)}" if candidates else "It has none"
    raise AuditError(
        f"The model has no attention '{wanted}': that would be a submodule that computes or returns a weight, "
        f"never negative, for each token. {remedy}."
    )


def _is_in(site: Weights, wanted: str | int | None) -> bool:
    module, _, place = site.name.rstrip(")").rpartition(" (")
    return wanted in (place, *site.returned_by) or f"{module}.".startswith(f"{wanted}.")


def _listed(candidates: tuple[Weights, ...]) -> str:
    return "; ".join(f"{number}: {site.name}" for number, site in enumerate(candidates, 1))


def _decodes(seen: Trace) -> bool:
    """Whether a decoder ran over an encoder's output."""
    ran = {done.module for done in seen.returns}
    wholes = (part for part in ran if getattr(getattr(part, "config", None), "is_encoder_decoder", False))
    return any(isinstance(part, nn.TransformerDecoderLayer) for part in ran) or any(
        getattr(whole, "decoder", None) in ran for whole in wholes
    )
