"""An encoder, softmax attention over its states, and a linear read-out (Jain and Wallace 2019)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

PAD, UNKNOWN = 0, 1
EMBEDDING_STD = 0.25
_CONVOLUTION_WIDTHS = (1, 3, 5, 7)


@dataclass(frozen=True)
class PooledSettings:
    embedding_size: int = 300
    hidden_size: int = 128
    attention: str = "additive"


class BiLSTM(nn.Module):
    """Two one-way LSTMs. Reversing each row within its length is exact, and faster than packing."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.width = 2 * hidden
        self.rightward = nn.LSTM(inputs, hidden, batch_first=True)
        self.leftward = nn.LSTM(inputs, hidden, batch_first=True)

    def forward(self, embedded: Tensor, present: Tensor | None) -> Tensor:
        leftward = _reverse(self.leftward(_reverse(embedded, present))[0], present)
        return torch.cat([self.rightward(embedded)[0], leftward], dim=-1)


def _reverse(states: Tensor, present: Tensor | None) -> Tensor:
    if present is None:
        return states.flip(1)
    positions = torch.arange(states.shape[1], device=states.device)
    source = torch.where(present, present.sum(1, keepdim=True) - 1 - positions, positions)
    return states.gather(1, source[..., None].expand_as(states))


class Convolution(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.width = hidden
        count = len(_CONVOLUTION_WIDTHS)
        self.filters = nn.ModuleList(
            nn.Conv1d(inputs, (hidden + number) // count, width, padding=width // 2)
            for number, width in enumerate(_CONVOLUTION_WIDTHS)
        )

    def forward(self, embedded: Tensor, present: Tensor | None) -> Tensor:
        channels = embedded.transpose(1, 2)  # padding embeds to zero, like the filters' own
        return torch.cat([layer(channels) for layer in self.filters], dim=1).relu().transpose(1, 2)


class Projection(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.width = hidden
        self.linear = nn.Linear(inputs, hidden)

    def forward(self, embedded: Tensor, present: Tensor | None) -> Tensor:
        return self.linear(embedded).tanh()


ENCODERS: dict[str, type[BiLSTM | Convolution | Projection]] = {
    "bilstm": BiLSTM,
    "cnn": Convolution,
    "average": Projection,
}


class AdditiveScores(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, width // 2)
        self.score = nn.Linear(width // 2, 1, bias=False)

    def forward(self, states: Tensor) -> Tensor:
        return self.score(self.project(states).tanh())[..., 0]


class PooledClassifier(nn.Module):
    def __init__(self, architecture: str, words: int, classes: int, settings: PooledSettings) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, settings.embedding_size, padding_idx=PAD)
        with torch.no_grad():
            self.embedding.weight.mul_(EMBEDDING_STD)
        self.encoder = ENCODERS[architecture](settings.embedding_size, settings.hidden_size)
        width = self.encoder.width
        self.attention = AdditiveScores(width)
        self.output = nn.Linear(width, classes)

    def forward(self, ids: Tensor, present: Tensor | None = None) -> Tensor:
        """`present` flags the real positions of a padded batch."""
        states = self.encoder(self.embedding(ids), present)
        scores = self.attention(states)
        if present is not None:
            scores = scores.masked_fill(~present, -torch.inf)
        weights = scores.softmax(-1)
        return self.output((weights[:, None] @ states)[:, 0])
