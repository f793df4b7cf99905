"""From embeddings to one state per word, and from those states to a summary of the text.

`present` flags the real positions of a batch that is padded on the right. None means that all are real.
"""

import torch
from torch import Tensor, nn

_CONVOLUTION_WIDTHS = (1, 3, 5, 7)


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

    def summary(self, states: Tensor, present: Tensor | None) -> Tensor:
        """Each direction's final state."""
        rightward, leftward = states.chunk(2, dim=-1)
        return torch.cat([_reverse(rightward, present)[:, 0], leftward[:, 0]], dim=-1)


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

    def summary(self, states: Tensor, present: Tensor | None) -> Tensor:
        """Each channel's maximum. No state is negative, so zeroed padding never wins."""
        return (states if present is None else states * present[..., None]).amax(1)


class Projection(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.width = hidden
        self.linear = nn.Linear(inputs, hidden)

    def forward(self, embedded: Tensor, present: Tensor | None) -> Tensor:
        return self.linear(embedded).tanh()

    def summary(self, states: Tensor, present: Tensor | None) -> Tensor:
        """The mean."""
        if present is None:
            return states.mean(1)
        return (states * present[..., None]).sum(1) / present.sum(1, keepdim=True)


ENCODERS: dict[str, type[BiLSTM | Convolution | Projection]] = {
    "bilstm": BiLSTM,
    "cnn": Convolution,
    "average": Projection,
}
