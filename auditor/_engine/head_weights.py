"""Every head's weights for one input, with a name for each token."""

from itertools import accumulate
from math import isqrt

import numpy as np
from torch import Tensor

from auditor._core.example import Example
from auditor._core.hooks import Hooks
from auditor._core.probe import Probe
from auditor._render.heatmaps import HeadWeights, Token

MOST_TOKENS = 128
_MOST_WEIGHTS = 144 * MOST_TOKENS**2  # BERT-base's, which make a page of about 6 MB


def read_heads(probe: Probe, example: Example) -> HeadWeights:
    traits = probe.traits
    heads = sum(traits.sites[site].heads for site in traits.layers)
    tokens = _tokens(example, traits.kind.spelled(example))
    shown = _shown(tokens, min(MOST_TOKENS, isqrt(_MOST_WEIGHTS // heads)))
    layers: list[np.ndarray] = []

    def keep(site: int, weights: Tensor, scores: Tensor) -> Tensor:
        layers.append(weights[0].cpu().numpy()[:, shown][:, :, shown])
        return weights

    probe.run(example, 1, Hooks(attention=keep, sites=traits.layers))
    return HeadWeights([tokens[at] for at in shown], layers, len(tokens) - len(shown))


def _shown(tokens: list[Token], most: int) -> np.ndarray:
    """The special tokens and the start of each text, so that a long first text leaves room for the second."""
    segments = np.array([-1 if token.segment is None else token.segment for token in tokens])
    depth = np.full(len(tokens), -1)
    for segment in (0, 1):
        depth[segments == segment] = np.arange((segments == segment).sum())
    return np.sort(depth.argsort(kind="stable")[:most])


def _tokens(example: Example, spelled: list[str]) -> list[Token]:
    tokens = [Token(name or "[special]", None) for name in spelled]
    for number, unit in enumerate(example.units):
        positions = np.flatnonzero(example.unit_of == number)
        for at, piece in zip(positions, _pieces(unit.text, [spelled[at] for at in positions]), strict=True):
            tokens[at] = Token(piece, unit.segment)
    return tokens


def _pieces(word: str, spelled: list[str]) -> list[str]:
    """Slices of the word where its tokens spell it; a token can also be a mere byte of a character."""
    if len(spelled) == 1:
        return [word]
    bare = [spelled[0], *(piece.removeprefix("##") for piece in spelled[1:])]
    if all(bare) and "".join(bare).lower() == word.lower() and len(word.lower()) == len(word):
        ends = list(accumulate(map(len, bare)))
        return [f"{'·' if start else ''}{word[start:end]}" for start, end in zip([0, *ends], ends, strict=False)]
    return [f"{word} {number}/{len(spelled)}" for number in range(1, len(spelled) + 1)]
