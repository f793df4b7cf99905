"""Gives the attention's spread a meaning: how far its scores may be from those of a whole and clean record.

The paper's loss has no term for the spread, which then hardly depends on the input. This one is our own.
"""

import torch
from torch import Tensor

from auditor._nets.retain import Retain

WEIGHT = 0.3
LEAST_SPREAD = 0.05  # or that of a clean record would shrink to nothing
MOST_NOISE = 2  # in standard deviations


def damaged(inputs: Tensor) -> Tensor:
    """Each standardised record loses a random share of its values, or has noise of a random size added to them."""
    severity, coin = torch.rand(2, len(inputs), 1, 1, device=inputs.device)
    withheld = inputs * (torch.rand_like(inputs) >= severity)
    corrupted = inputs + MOST_NOISE * severity * torch.randn_like(inputs) * (inputs != 0)
    return withheld.where(coin < 0.5, corrupted)


def spread_loss(net: Retain, inputs: Tensor, present: Tensor) -> Tensor:
    """How unlikely the records' own scores are under the Gaussians of their damaged copies. Only the spreads adapt."""
    states, real = net.states(damaged(inputs)), present[:, None].to(inputs)
    with torch.no_grad():
        whole = net.means(*net.states(inputs))
        of_alpha, of_beta = (own - other for own, other in zip(whole, net.means(*states), strict=True))
        of_alpha -= (of_alpha * real).sum(-1, keepdim=True) / real.sum(-1, keepdim=True)  # a softmax ignores that part
    alpha_spread, beta_spread = net.spreads(*states)
    surprise = _surprise(of_alpha, alpha_spread) + _surprise(of_beta, beta_spread).mean(-1)
    return WEIGHT * ((surprise * real).sum(-1) / real.sum(-1)).mean()


def _surprise(gap: Tensor, spread: Tensor) -> Tensor:
    spread = spread + 1e-3
    return spread.log() + (gap**2 + LEAST_SPREAD**2) / (2 * spread**2)
