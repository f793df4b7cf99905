"""What one forward pass shows of each word: the attention on it, and its states along directions that were learnt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from auditor._core.example import Example
from auditor._core.hooks import Hooks, Site
from auditor._core.probe import Probe

_SURE = 3  # in log-odds


@dataclass
class Seen:
    """Of one input. Each array has a last axis of positions."""

    attention: list[np.ndarray] = field(default_factory=list)  # for each site: [heads, ...]; or twice the heads
    states: list[np.ndarray] = field(default_factory=list)  # for each layer: [directions, ...]; or [width, ...]


@dataclass(frozen=True, eq=False)
class Signals:
    """A `Reader`. Of self-attention it keeps each head's row for the token `query`, and then its mean row."""

    query: int
    directions: Sequence[Tensor] | None = None  # for each layer, [width, directions]. None keeps the states whole

    def __call__(self, sites: Sequence[Site]) -> tuple[Hooks, Callable[[], list[Seen]]]:
        attention: list[Tensor] = []
        states: list[Tensor] = []

        def on_attention(site: int, weights: Tensor, _: Tensor) -> Tensor:
            own = weights[:, :, self.query]
            attention.append(own.clone() if sites[site].pooled else torch.cat([own, weights.mean(2)], 1))
            return weights

        def on_states(_: int, found: Tensor) -> None:
            if self.directions is None:
                states.append(found.mT.clone())
            else:
                states.append((found @ self.directions[len(states)].to(found)).mT)

        def on_embeddings(number: int, embedded: Tensor) -> Tensor:
            on_states(number, embedded)
            return embedded

        def seen() -> list[Seen]:
            weights, others = ([each.float().cpu().numpy() for each in own] for own in (attention, states))
            rows = range(len([*weights, *others][0]))
            return [Seen([each[row] for each in weights], [each[row] for each in others]) for row in rows]

        return Hooks(on_embeddings, on_attention, range(len(sites)), states=on_states), seen


def toward_target(probe: Probe, example: Example, outputs: int) -> np.ndarray:
    """The slope of the explained number in each of the model's outputs."""
    task, target = probe.traits.task, example.target
    if not task.exclusive:
        return np.eye(1, outputs, target.column if task.independent else 0)[0]
    rivals = probe.reference(example).numpy().copy()
    rivals[target.index] = -np.inf
    rivals = np.exp(rivals - rivals.max())
    return (np.eye(1, len(rivals), target.index)[0] - rivals / rivals.sum())[-outputs:]  # one logit is the second's


def by_unit(example: Example, values: np.ndarray) -> np.ndarray:
    """Sums the last axis, of positions, into units."""
    content = example.content
    if (np.diff(owners := example.unit_of[content]) < 0).any():
        content = content[owners.argsort(kind="stable")]
    starts = np.searchsorted(example.unit_of[content], np.arange(len(example.units)))
    return np.add.reduceat(values[..., content], starts, axis=-1)


def last_attention(probe: Probe, example: Example, seen: Seen) -> np.ndarray:
    """Much as the method `attention` shows it."""
    site, heads = probe.traits.sites[-1], seen.attention[-1]
    if not site.pooled:
        heads = heads[: site.heads] if len(example.target.positions) == 1 else heads[site.heads :]
    return by_unit(example, heads[list(example.target.heads) or ...].mean(0))


def features(probe: Probe, example: Example, seen: Seen, lenses: np.ndarray) -> np.ndarray:
    """`[features, units]`, each scaled within the text. `lenses` is `[layers, 2, units]`, toward the target."""
    sites = probe.traits.sites
    weight = last_attention(probe, example, seen) if sites else np.ones(len(example.units))
    layers = [seen.attention[at] for at in probe.traits.layers]
    heads = [by_unit(example, np.concatenate(layers))] if layers else []
    effects, leanings = lenses[:, 0] - lenses[:, 0].mean(-1, keepdims=True), lenses[:, 1]
    apart = leanings - leanings.mean(-1, keepdims=True)
    stacked = np.vstack(
        [*heads, weight, effects, np.abs(effects), leanings, apart, weight * leanings, weight * effects]
    )
    scaled = stacked / np.abs(stacked).max(-1, keepdims=True).clip(min=1e-12)
    # An unsure prediction turns on other words than a sure one does.
    margin = probe.margin(example)
    return np.vstack([scaled, scaled * (0 if margin is None else np.exp(-abs(margin) / _SURE))]).astype(np.float32)


def lenses_of(example: Example, projected: Sequence[np.ndarray], offsets: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """From each layer's `[2 * outputs, positions]`. `offsets` is `[layers, outputs]`, for the second of the two."""
    lenses = by_unit(example, slope @ np.stack(projected).reshape(len(projected), 2, len(slope), -1))
    lenses[:, 1] += (offsets @ slope)[:, None]
    return lenses
