"""What became of the attention's noise."""

from collections.abc import Iterable, Mapping

import torch
from torch import Tensor

from auditor._nets.retain import Retain

COLLAPSED = 0.05  # the noise is added to scores, which vary by about 1
VARIES = 0.05  # of its mean

Spread = Mapping[str, Mapping[str, float]]


def measure_spread(net: Retain, batches: Iterable[tuple[Tensor, Tensor]]) -> Spread:
    """For alpha and beta: the noise's mean standard deviation, and by what share of that it varies with the input."""
    found: dict[str, list[Tensor]] = {"alpha": [], "beta": []}
    for inputs, present in batches:
        states = net.states(inputs)
        of_alpha, of_beta = net.spreads(*states)
        found["alpha"].append(of_alpha.expand(len(inputs), 1, inputs.shape[1])[:, 0][present][:, None])
        found["beta"].append(of_beta.expand(len(inputs), 1, inputs.shape[1], -1)[:, 0][present])
    spreads = {name: torch.cat(parts).cpu().double() for name, parts in found.items()}
    return {
        name: {"mean": float(values.mean()), "variation": float(values.std(0, correction=0).mean() / values.mean())}
        for name, values in spreads.items()
    }


def state_of(figures: Mapping[str, float]) -> str:
    if figures["mean"] < COLLAPSED:
        return "has collapsed"
    return "depends on the input" if figures["variation"] >= VARIES else "is nearly constant"


def in_words(spread: Spread) -> list[str]:
    return [
        f"The spread of {name} {state_of(figures)}: its mean is {figures['mean']:.2f}, and it varies by "
        f"{figures['variation']:.1%} of that between the dev set's steps."
        for name, figures in spread.items()
    ]
