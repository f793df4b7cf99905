"""Experiments that tell what a tensor of weights does in its model."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from auditor._core.hooks import Hooks
from auditor._core.precision import with_gradients
from auditor._hooks.hooked_module import HookedModule
from auditor._hooks.mode import Call
from auditor._hooks.placement import cells_of
from auditor._hooks.sites import Weights
from auditor._models.discovery.self_checks import holds, jittered, noticed
from auditor._models.discovery.short_inputs import ShortInputs


def is_used(site: Weights, hooked: HookedModule, short: ShortInputs) -> bool:
    zeroed = Hooks(attention=lambda _, weights, __: weights * 0, sites=[0])
    return noticed(replace(hooked, sites=(site,)), short, zeroed)


def reaches_output(call: Call, hooked: HookedModule, short: ShortInputs) -> bool:
    """The whole tensor, with what it has for padding."""
    same, zeroed = (replace(hooked, watching=((call, lambda result, _, k=k: result * k),)) for k in (1, 0))  # type: ignore[misc]
    return not torch.equal(same.run(short.one, Hooks(jittered)), zeroed.run(short.one, Hooks(jittered)))


def source_acts(site: Weights, hooked: HookedModule, short: ShortInputs) -> bool:
    """Whether the output depends on what the weights are made of, as when a softmax is taken only to be shown."""
    sources: list[Tensor] = []

    def keep(weights: Tensor, source: Any) -> Tensor:
        sources.extend(leaf for leaf in pytree.tree_leaves(source) if isinstance(leaf, Tensor) and leaf.requires_grad)
        return weights

    def acts(output: Tensor, source: Tensor) -> bool:
        base = source if source._base is None else source._base
        (gradient,) = torch.autograd.grad(output, base, materialize_grads=True, retain_graph=True)
        # It may be one slice of a wider tensor, whose other slices do not count.
        laid_out = gradient.new_empty_strided(base.shape, base.stride()).copy_(gradient)
        offset = source.storage_offset() - base.storage_offset()
        return bool(laid_out.as_strided(source.shape, source.stride(), offset).any())

    def any_acts() -> bool:
        with with_gradients():
            hooks = Hooks(lambda _, embedded: embedded.detach().requires_grad_())
            output = replace(hooked, watching=((site.call, keep),)).run(short.one, hooks).sum()
            return any(acts(output, source) for source in sources)

    return site.call.kind not in ("division", "division in place") and holds(any_acts)


def are_in_their_lines(site: Weights, hooked: HookedModule, short: ShortInputs) -> bool:
    """A sentence's word weights must depend most on that sentence. They do not if it was moved after its look-up."""
    if (words := site if site.keys == "words" else site.words) is None:
        return True
    positions, leaves, seen = hooked.positions(short.one)[:1], [], []

    def leaf(number: int, embedded: Tensor) -> Tensor:
        leaves.append(jittered(number, embedded).detach().requires_grad_())
        return leaves[-1]

    def read(_: int, weights: Tensor, __: Tensor) -> Tensor:
        seen.append(weights[0, 0, 0])
        return weights

    with with_gradients():
        replace(hooked, sites=(words,)).run(short.one, Hooks(leaf, read, [0]))
        line_of = cells_of(positions.flatten(1), len(seen[0]))[0] // positions.shape[-1]
        lines = line_of[line_of >= 0].unique()
        for line in lines[:8] if seen[0].requires_grad else ():
            spread = seen[0][line_of == line].square().sum()
            slopes = torch.autograd.grad(spread, leaves, materialize_grads=True, retain_graph=True)
            sizes = torch.cat(slopes, -1)[0].nan_to_num().norm(dim=-1)
            if sizes.max() > 4 * sizes[line_of == line].max():
                return False
    return True
