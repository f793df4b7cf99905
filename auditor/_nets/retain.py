"""RETAIN (Choi et al. 2016), and its forms whose attention is a distribution (Heo et al. 2018).

Noise is an argument, not a side effect, so that every perturbed copy of a record can be given the same.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, softplus

SERIES_MODELS = ("retain", "retain-stochastic", "ua-independent", "ua", "ua-plus")
GAUSSIAN = ("ua-independent", "ua", "ua-plus")
INPUT_DEPENDENT = ("ua", "ua-plus")
SAMPLES = 30
_PRESENCE_SLOPE = 10


@dataclass(frozen=True)
class SeriesSettings:
    variables: int
    embedding_size: int = 32
    hidden_size: int = 32
    dropout: float = 0.25
    mc_dropout: bool = True  # whether a stochastic model's predictions leave dropout on
    reads_missing: bool = False  # whether the LSTMs are told which values are missing


@dataclass(frozen=True)
class Noise:
    """Each tensor starts with `[rows or 1, samples]`."""

    steps: Tensor  # [.., steps]: Gumbel for a hard choice, else standard normal
    dimensions: Tensor  # [.., steps, embedding]
    logit: Tensor
    # Dropout's masks, already scaled. A sample keeps its masks at every step.
    step_states: Tensor  # [.., 1, hidden]
    dimension_states: Tensor
    summary: Tensor  # [.., embedding]


@dataclass(frozen=True)
class Attended:
    """Each tensor starts with `[rows, samples]`."""

    alpha: Tensor  # [.., steps]
    beta: Tensor  # [.., steps, embedding]
    values: Tensor  # beta times the step's embedding


class Retain(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, architecture: str, settings: SeriesSettings) -> None:
        super().__init__()
        self.architecture, self.settings = architecture, settings
        size, hidden = settings.embedding_size, settings.hidden_size
        self.register_buffer("mean", torch.zeros(settings.variables))
        self.register_buffer("deviation", torch.ones(settings.variables))
        self.embedding = nn.Linear(settings.variables, size, bias=False)
        self.step_reader = nn.LSTM(size, hidden, batch_first=True)
        self.dimension_reader = nn.LSTM(size, hidden, batch_first=True)
        self.step_mean, self.dimension_mean = nn.Linear(hidden, 1), nn.Linear(hidden, size)
        self.output = nn.Linear(size, 1)
        if architecture == "ua-independent":
            self.step_constant, self.dimension_constant = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(size))
        elif architecture in INPUT_DEPENDENT:
            self.step_spread, self.dimension_spread = nn.Linear(hidden, 1), nn.Linear(hidden, size)
        if architecture == "ua-plus":
            self.logit_spread = nn.Linear(size, 1)
        if settings.reads_missing:
            self.presence = nn.Linear(settings.variables, size, bias=False)

    @property
    def is_stochastic(self) -> bool:
        return self.architecture != "retain"

    def standardised(self, series: Tensor) -> Tensor:
        """A missing value becomes the training mean, which is 0."""
        return ((series - self.mean) / self.deviation).masked_fill(series.isnan(), 0)

    def noise(self, rows: int, samples: int, steps: int, dropout: bool, source: torch.Generator | None = None) -> Noise:
        """Drawn on the CPU, so that it is the same on every device."""
        size, hidden, keep = self.settings.embedding_size, self.settings.hidden_size, 1 - self.settings.dropout

        def normal(*shape: int) -> Tensor:
            if self.architecture not in GAUSSIAN:
                return torch.zeros(rows, samples, *(1 for _ in shape))
            return torch.randn(rows, samples, *shape, generator=source)

        def mask(*shape: int) -> Tensor:
            return (torch.rand(rows, samples, *shape, generator=source) < (keep if dropout else 1)).div(
                keep if dropout else 1
            )

        by_step = normal(steps)
        if self.architecture == "retain-stochastic":
            by_step = -torch.empty(rows, samples, steps).exponential_(generator=source).clamp(min=1e-30).log()
        parts = (by_step, normal(steps, size), normal(), mask(1, hidden), mask(1, hidden), mask(size))
        return Noise(*(part.to(self.mean.device) for part in parts))

    def forward(self, inputs: Tensor, noise: Noise, present: Tensor | None = None) -> Tensor:
        """`[rows, samples]` logits for standardised `[rows, steps, variables]`, padded before the first step."""
        attended = self.attend(inputs, noise, present)
        return self.logits(attended.alpha, attended.values, noise)

    def attend(self, inputs: Tensor, noise: Noise, present: Tensor | None = None) -> Attended:
        embedded = self.embedding(inputs)
        step_states, dimension_states = self.states(inputs)
        step_states, dimension_states = step_states * noise.step_states, dimension_states * noise.dimension_states
        scores, gates = self.means(step_states, dimension_states)
        if self.architecture in GAUSSIAN:
            step_spread, dimension_spread = self.spreads(step_states, dimension_states)
            scores, gates = scores.addcmul(step_spread, noise.steps), gates.addcmul(dimension_spread, noise.dimensions)
        if present is not None:
            scores = scores.masked_fill(~present[:, None], -torch.inf)
        alpha = self._hard_choice(scores + noise.steps) if self.architecture == "retain-stochastic" else None
        beta = gates.tanh()
        return Attended(scores.softmax(-1) if alpha is None else alpha, beta, beta * embedded[:, None])

    def states(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """`[rows, 1, steps, hidden]`. Dropout comes after the LSTMs, so that all the samples share their pass."""
        embedded = self.embedding(inputs)
        if self.settings.reads_missing:  # a missing value is 0. A flag with no jump there keeps gradients whole
            embedded = embedded + self.presence((_PRESENCE_SLOPE * inputs).tanh().square())
        latest_first = embedded.flip(1)
        readers = (self.step_reader, self.dimension_reader)
        steps, dimensions = (read(latest_first)[0].flip(1).contiguous() for read in readers)
        return steps[:, None], dimensions[:, None]

    def means(self, step_states: Tensor, dimension_states: Tensor) -> tuple[Tensor, Tensor]:
        """The scores behind alpha and beta, without their noise."""
        return self.step_mean(step_states)[..., 0], self.dimension_mean(dimension_states)

    def spreads(self, step_states: Tensor, dimension_states: Tensor) -> tuple[Tensor, Tensor]:
        """The standard deviations of the noise in the scores behind alpha and beta."""
        if self.architecture == "ua-independent":
            return softplus(self.step_constant), softplus(self.dimension_constant)
        return softplus(self.step_spread(step_states)[..., 0]), softplus(self.dimension_spread(dimension_states))

    def logits(self, alpha: Tensor, values: Tensor, noise: Noise) -> Tensor:
        summary = _summary(alpha, values, noise)
        return summary @ self.output.weight[0] + self._bias(summary, noise)

    def bias(self, alpha: Tensor, values: Tensor, noise: Noise) -> Tensor:
        """The part of each sample's logit that belongs to no cell: the output's bias, and ua-plus's noise."""
        return self._bias(_summary(alpha, values, noise), noise)

    def contributions(self, inputs: Tensor, alpha: Tensor, beta: Tensor, noise: Noise) -> Tensor:
        """`[rows, samples, steps, variables]`: each cell's term in the logit."""
        coefficients = (beta * (noise.summary * self.output.weight[0])[:, :, None]) @ self.embedding.weight
        return alpha[..., None] * inputs[:, None] * coefficients

    def _bias(self, summary: Tensor, noise: Noise) -> Tensor:
        if self.architecture == "ua-plus":
            return self.output.bias + softplus(self.logit_spread(summary)[..., 0]) * noise.logit
        return self.output.bias.expand(summary.shape[:2])

    def _hard_choice(self, perturbed: Tensor) -> Tensor:
        chosen = one_hot(perturbed.argmax(-1), perturbed.shape[-1]).to(perturbed.dtype)
        if not self.training:
            return chosen
        soft = perturbed.softmax(-1)  # the choice has no gradient, so training borrows this one's
        return chosen + (soft - soft.detach())


def _summary(alpha: Tensor, values: Tensor, noise: Noise) -> Tensor:
    return torch.einsum("rst,rste->rse", alpha, values) * noise.summary
