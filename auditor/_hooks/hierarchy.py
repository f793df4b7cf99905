"""Attention over each sentence's words and then over the sentences (Yang et al. 2016), as one weight for each word.

The words' weights are used before the sentences' exist. So one pass reads both, and a second replaces them.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from auditor._hooks.mode import Handler
from auditor._hooks.placement import cells_of, gathered, joined
from auditor._hooks.sites import Weights, fitted
from auditor._util.failures import ModelFailed

_TINY = 1e-30


class Levels:
    def __init__(self, site: Weights, rows: int, length: int) -> None:
        self._rows, self._length = rows, length
        self._lower = site if site.keys == "words" else site.words
        self._upper = None if site.keys == "words" else site
        self._parts: list[Tensor] = []  # [rows, lines, keys], from each call
        self._sentences: Tensor | None = None  # [rows, sentences]

    def reading(self) -> dict[Weights, Handler]:
        def words(site: Weights, weights: Tensor) -> Tensor:
            self._parts.append(site.standard(weights, self._rows)[:, :, 0].clone())
            return weights

        def sentences(site: Weights, weights: Tensor) -> Tensor:
            self._sentences = site.standard(weights, self._rows)[:, 0, 0].clone()
            return weights

        return self._handlers(words, sentences)

    def heatmap(self, positions: Tensor) -> Tensor:
        """`[rows, 1, 1, length]`."""
        product = self._of_words(positions) * self._of_lines(positions)[..., None]
        return gathered(product.flatten(1), cells_of(positions.flatten(1), self._length), 1)[:, None, None]

    def replacing(self, positions: Tensor, heatmap: Tensor) -> dict[Weights, Handler]:
        """With the weights of each level that come nearest to the heatmap; with both levels, they give it exactly."""
        placed, words, lines = positions >= 0, self._of_words(positions), self._of_lines(positions)
        wanted = gathered(heatmap[:, 0, 0].to(words), positions.flatten(1), 1).view_as(words)
        filled = placed.any(-1)
        if self._lower and self._upper:
            product = torch.where(placed, wanted, (words * lines[..., None]).nan_to_num())
            lines = product.sum(-1)
            words = torch.where(lines[..., None] > _TINY, product / lines[..., None].clamp(min=_TINY), words)
        elif self._lower:
            words = torch.where(placed, _with_total(wanted, torch.where(placed, words, 0)), words)
        else:
            lines = _with_total(wanted.sum(-1) / placed.sum(-1).clamp(min=1), torch.where(filled, lines, 0))
        parts = iter(words.split([*(sizes := [part.shape[1] for part in self._parts]), words.shape[1] - sum(sizes)], 1))

        def new_words(site: Weights, weights: Tensor) -> Tensor:
            return site.native(next(parts)[..., : weights.shape[site.axes[-1]]], weights)

        def new_sentences(site: Weights, weights: Tensor) -> Tensor:
            real = site.standard(weights, self._rows)[:, 0, 0]
            line_of = cells_of(_sentence_of_lines(positions, real.shape[1]), real.shape[1])
            return site.native(gathered(lines, line_of, 1, real), weights)

        return self._handlers(new_words, new_sentences)

    def _handlers(self, *of_levels: Callable[[Weights, Tensor], Tensor]) -> dict[Weights, Handler]:
        def bound(site: Weights, handle: Callable[[Weights, Tensor], Tensor]) -> Callable[[Tensor, Any], Tensor]:
            return lambda weights, _: handle(site, weights)

        pairs = zip((self._lower, self._upper), of_levels, strict=True)
        return {site: bound(site, handle) for site, handle in pairs if site}

    def _of_words(self, positions: Tensor) -> Tensor:
        if not self._lower:
            assert self._sentences is not None
            return torch.ones_like(positions).to(self._sentences)
        done = 0
        for part in self._parts:
            fitted(positions[:, done : (done := done + part.shape[1])], part.shape[-1])
        if done > positions.shape[1] or (positions[:, done:] >= 0).any():
            raise ModelFailed("On this input, the model does not weigh the words of each sentence that it looked up.")
        unweighed = self._parts[0].new_zeros(self._rows, positions.shape[1] - done, 1)
        return joined([*self._parts, unweighed], 0, positions.shape[-1])

    def _of_lines(self, positions: Tensor) -> Tensor:
        if self._sentences is None:
            return self._parts[0].new_ones(positions.shape[:2])
        return gathered(self._sentences, _sentence_of_lines(positions, self._sentences.shape[1]), 1)


def _sentence_of_lines(positions: Tensor, sentences: int) -> Tensor:
    """`[rows, lines]`, -1 for an empty line. Sentences are weighed in the text's order, however lines were sorted."""
    filled = (positions >= 0).any(-1)
    rank = positions.amax(-1).masked_fill(~filled, torch.iinfo(torch.long).max).argsort(1).argsort(1)
    if sentences == positions.shape[1]:  # the empty ones keep their places
        rank = (~filled).byte().argsort(dim=1, stable=True).gather(1, rank)
    elif sentences != filled.sum(1).max():
        raise ModelFailed("On this input, the model does not weigh the sentences that it looked up.")
    return rank.masked_fill(~filled, -1)


def _with_total(weights: Tensor, like: Tensor) -> Tensor:
    return weights / weights.sum(-1, keepdim=True).clamp(min=_TINY) * like.sum(-1, keepdim=True)
