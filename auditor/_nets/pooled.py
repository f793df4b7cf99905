"""An encoder, softmax attention over its states, and a read-out (Jain and Wallace 2019)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from auditor._nets.encoders import ENCODERS

PAD, UNKNOWN = 0, 1
EMBEDDING_STD = 0.25


@dataclass(frozen=True)
class PooledSettings:
    embedding_size: int = 300
    hidden_size: int = 128
    attention: str = "additive"
    pairs: bool = False  # a second text, the question or hypothesis, is the attention's query


class AdditiveScores(nn.Module):
    def __init__(self, width: int, has_query: bool) -> None:
        super().__init__()
        self.project = nn.Linear(width, width // 2)
        self.score = nn.Linear(width // 2, 1, bias=False)
        if has_query:
            self.project_query = nn.Linear(width, width // 2, bias=False)

    def forward(self, states: Tensor, query: Tensor | None) -> Tensor:
        projected = self.project(states)
        if query is not None:
            projected = projected + self.project_query(query)[:, None]
        return self.score(projected.tanh())[..., 0]


class DotScores(nn.Module):
    def __init__(self, width: int, has_query: bool) -> None:
        super().__init__()
        self.scale = width**-0.5
        if not has_query:
            # Scaled, it has the spread of any linear layer's first weights.
            self.query = nn.Parameter(torch.empty(width).uniform_(-1, 1))

    def forward(self, states: Tensor, query: Tensor | None) -> Tensor:
        return (states @ (self.query if query is None else query)[..., None])[..., 0] * self.scale


class UniformScores(nn.Module):
    """Wiegreffe and Pinter's control. Equal scores go through the softmax, where an audit can edit them."""

    def __init__(self, width: int, has_query: bool) -> None:
        super().__init__()

    def forward(self, states: Tensor, query: Tensor | None) -> Tensor:
        return states.new_zeros(states.shape[:2])


ATTENTIONS: dict[str, type[AdditiveScores | DotScores | UniformScores]] = {
    "additive": AdditiveScores,
    "dot": DotScores,
    "uniform": UniformScores,
}


class PooledClassifier(nn.Module):
    def __init__(self, architecture: str, words: int, classes: int, settings: PooledSettings) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, settings.embedding_size, padding_idx=PAD)
        with torch.no_grad():
            self.embedding.weight.mul_(EMBEDDING_STD)
        self.encoder = ENCODERS[architecture](settings.embedding_size, settings.hidden_size)
        width = self.encoder.width
        self.attention = ATTENTIONS[settings.attention](width, settings.pairs)
        if settings.pairs:
            self.pair_encoder = ENCODERS[architecture](settings.embedding_size, settings.hidden_size)
            self.combine = nn.Linear(2 * width, width // 2)
        self.output = nn.Linear(width // 2 if settings.pairs else width, classes)

    def forward(
        self,
        ids: Tensor,
        present: Tensor | None = None,
        pair_ids: Tensor | None = None,
        pair_present: Tensor | None = None,
    ) -> Tensor:
        """`present` and `pair_present` flag the real positions of a padded batch."""
        return self.read_out(*self.scored(ids, present, pair_ids, pair_present))

    def scored(
        self,
        ids: Tensor,
        present: Tensor | None = None,
        pair_ids: Tensor | None = None,
        pair_present: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """The attention's scores, the states that they weigh, and the query."""
        query = None
        if pair_ids is not None:
            query = self.pair_encoder.summary(self.pair_encoder(self.embedding(pair_ids), pair_present), pair_present)
        states = self.encoder(self.embedding(ids), present)
        scores = self.attention(states, query)
        return scores if present is None else scores.masked_fill(~present, -torch.inf), states, query

    def read_out(self, scores: Tensor, states: Tensor, query: Tensor | None) -> Tensor:
        weights = scores.softmax(-1)
        pooled = (weights[:, None] @ states)[:, 0]
        return self.output(pooled if query is None else self.combine(torch.cat([pooled, query], dim=-1)).tanh())
