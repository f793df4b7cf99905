"""Shapley values of a game, from a few subsets of its players and their complements.

Only the odd part of a game, half of v(S) - v(not S), has Shapley values; interactions of two players cancel in it.
That part is taken for a Gaussian process in which players interact as far as they matter. The estimate is the exact
Shapley value of the process's mean. So it sums to the whole, and is exact where all subsets are known or no three
players interact.
"""

from itertools import combinations
from math import comb

import numpy as np
from scipy.special import binom

_INTERACTION = 4  # the sum of the players' own readiness to interact, each below 1
_EVENLY = 0.1  # of that, the share that goes to all alike
_NOISE = 0.3  # the variance that no pattern explains, beside that of the process
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)


def draw_subsets(players: int, pairs: int, rng: np.random.Generator) -> np.ndarray:
    """One subset of each pair: first each player alone, then others, spread evenly over the sizes. All, if they fit."""
    sizes = range(2, players // 2 + 1)
    # A pair covers two sizes; at exactly half, both its members have the one size.
    available = {size: comb(players, size) // (2 if 2 * size == players else 1) for size in sizes}
    counts = dict.fromkeys(sizes, 0)
    for _ in range(min(pairs - players, sum(available.values()))):
        unfilled = (size for size in sizes if counts[size] < available[size])
        counts[min(unfilled, key=lambda size: counts[size] * (2 if 2 * size == players else 1))] += 1

    drawn = [members for size in sizes for members in _distinct(players, size, counts[size], available[size], rng)]
    subsets = np.eye(players + len(drawn), players, dtype=bool)
    for row, members in enumerate(drawn, players):
        subsets[row, members] = True
    return subsets


def shapley_values(subsets: np.ndarray, inside: np.ndarray, outside: np.ndarray, total: float) -> np.ndarray:
    """From the values of what `draw_subsets` gave, of its complements and of all players. The empty set's is 0."""
    players = subsets.shape[1]
    alone, last = inside[:players], total - outside[:players]
    if players <= 2:
        return (alone + last) / 2
    scale = max(np.abs(inside).max(), np.abs(outside).max(), abs(total)) or 1.0
    signs = np.vstack([np.where(subsets, 1.0, -1.0), np.ones(players)])
    odd, trends = np.append(inside - outside, total) / 2 / scale, np.column_stack([alone, last]) / scale
    values = np.abs(trends).sum(1)
    for _ in range(2):  # the first estimate tells better who matters
        values = _kriged(signs, odd, trends, values)
    return values * scale


def _kriged(signs: np.ndarray, odd: np.ndarray, trends: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The process varies about an additive game: some mix of what players add alone, and as the last to join."""
    shares = sizes**2 + 1e-30
    readiness = (_INTERACTION * ((1 - _EVENLY) * shares / shares.sum() + _EVENLY / len(shares))).clip(max=0.9)
    kernel, of_kernel = _interactions(signs, readiness)
    own = signs * readiness / _INTERACTION  # what a player adds whoever else plays
    kernel = kernel + own @ signs.T + _NOISE * np.eye(len(signs))
    of_kernel = of_kernel + 2 * own + _NOISE * _of_spikes(signs)
    solved = np.linalg.solve(kernel, np.column_stack([additive := signs @ trends, odd]))
    mix = np.linalg.lstsq(additive.T @ solved[:, :-1], additive.T @ solved[:, -1], rcond=1e-12)[0]
    return 2 * trends @ mix + (solved[:, -1] - solved[:, :-1] @ mix) @ of_kernel


def _interactions(signs: np.ndarray, readiness: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The odd part of the product of (1 + readiness x z), and its Shapley values in x for each row z."""
    kernel = np.sqrt(1 - readiness**2).prod() * np.sinh(signs * np.arctanh(readiness) @ signs.T)
    factors = 1 + readiness * signs[:, None] * _NODES[:, None]
    values = readiness * signs * np.einsum("t,rt,rtp->rp", _WEIGHTS, factors.prod(2), 1 / factors)
    return kernel / kernel[0, 0], values / kernel[0, 0]


def _of_spikes(signs: np.ndarray) -> np.ndarray:
    """The Shapley values of games that are 1 at one subset, -1 at its complement, and else 0."""
    players, sizes = signs.shape[1], (signs > 0).sum(1, keepdims=True)
    return 2 * signs / (players * binom(players - 1, sizes - (signs > 0)))


def _distinct(players: int, size: int, count: int, available: int, rng: np.random.Generator) -> list[list[int]]:
    # At exactly half, leaving the last player out picks one member of each pair.
    pool = players - 1 if 2 * size == players else players
    if available <= 4 * count:
        every = list(combinations(range(pool), size))
        return [list(every[number]) for number in rng.permutation(available)[:count]]
    found: dict[frozenset[int], list[int]] = {}
    while len(found) < count:
        members = rng.permutation(pool)[:size].tolist()
        found[frozenset(members)] = members
    return list(found.values())
