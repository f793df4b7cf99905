"""Where each head of a transformer puts its weight, and what flattening it does."""

import unicodedata
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from auditor._core.example import Example
from auditor._core.hooks import Hooks
from auditor._core.probe import Probe

PATTERNS = ("special", "self", "previous", "next", "punctuation", "other_sentence", "entropy")


def patterns(probe: Probe, example: Example) -> dict[str, list[float]]:
    """Where each head's weight goes, on average over the tokens of the text."""
    queries, keys = example.content[:, None], np.arange(example.length)
    segment = np.array([*(unit.segment for unit in example.units), -1])[example.unit_of]
    punctuation = np.array([*(_is_punctuation(unit.text) for unit in example.units), False])[example.unit_of]
    places = {
        "special": segment < 0,
        "self": keys == queries,
        "previous": keys == queries - 1,
        "next": keys == queries + 1,
        "punctuation": punctuation,
    }
    if len({unit.segment for unit in example.units}) > 1:
        places["other_sentence"] = (segment >= 0) & (segment != segment[queries])
    found: dict[str, list[float]] = defaultdict(list)

    def read(site: int, weights: Tensor, scores: Tensor) -> Tensor:
        rows = weights[0].cpu().double()[:, example.content]
        for name, place in places.items():
            found[name] += (rows * torch.from_numpy(place)).sum(-1).mean(-1).tolist()
        found["entropy"] += torch.special.entr(rows).sum(-1).mean(-1).tolist()
        return weights

    probe.run(example, 1, Hooks(attention=read, sites=probe.traits.layers))
    return dict(found)


def _is_punctuation(word: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in word)


def flattening(probe: Probe, example: Example) -> dict[str, list[float]]:
    if probe.traits.no_editing:
        return {}
    logits = torch.cat([_each_head_flattened(probe, example, site) for site in probe.traits.layers])
    effect = probe.effect(example, logits)
    return {"uniform_tvd": effect.tvd.tolist(), "uniform_shift": np.abs(effect.shift).tolist()}


def _each_head_flattened(probe: Probe, example: Example, site: int) -> Tensor:
    """Row h has head h's weight on the words spread equally among them, as in the permutation check."""
    heads, permitted = probe.traits.sites[site].heads, probe.attention(example)[site].permitted
    words = example.unit_of >= 0
    movable_keys = torch.from_numpy(words[None] if permitted is None else permitted & words)

    def edit(rows: slice, _: int, weights: Tensor) -> Tensor:
        movable = movable_keys.to(weights.device)
        level = (weights * movable).sum(-1, keepdim=True) / movable.sum(-1, keepdim=True).clamp(min=1)
        own = torch.eye(heads, dtype=torch.bool, device=weights.device)[rows, :, None, None]
        return torch.where(own & movable, level, weights)

    return probe.with_attention(example, heads, [site], edit)
