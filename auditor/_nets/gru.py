"""The GRU of Wang, Liu and Zhao (2016), which lets attention act inside it.

torch's own GRU applies its reset gate after the recurrent product, and has no place for a gate on the input.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


class Packing:
    """Orders a batch's real words by step, in each direction, so that no work is spent on padding."""

    def __init__(self, shape: torch.Size, present: Tensor | None, directions: int, device: torch.device) -> None:
        self.rows, self.length = shape[:2]
        lengths = torch.full((self.rows,), self.length, device=device) if present is None else present.sum(1)
        self.longest_first = lengths.argsort(descending=True, stable=True)
        running = torch.arange(self.length, device=device)[:, None] < lengths[self.longest_first]
        steps, places = running.nonzero(as_tuple=True)
        self.row_of = self.longest_first[places]
        self.rows_at_step = [rows for rows in running.sum(1).tolist() if rows]
        positions = torch.stack([steps, lengths[self.row_of] - 1 - steps][:directions])
        self._words = self.row_of * self.length + positions
        self._directions = torch.arange(directions, device=device)[:, None]

    def pack(self, values: Tensor, dropout: nn.Dropout | None = None) -> Tensor:
        """From `[directions or 1, rows, length, width]` to `[directions, words, width]`."""
        if dropout and dropout.training:  # one mask for both directions, drawn for the real words alone
            real = self._words[0]
            values = values.flatten(1, 2).index_copy(1, real, dropout(values.flatten(1, 2)[:, real])).view_as(values)
        return values.flatten(1, 2)[self._directions % len(values), self._words]

    def unpack(self, packed: Tensor) -> Tensor:
        """The inverse of `pack`. Padding is zero."""
        padded = packed.new_zeros(len(packed), self.rows * self.length, packed.shape[-1])
        return padded.index_put((self._directions, self._words), packed).unflatten(1, (self.rows, self.length))

    def by_step(self, packed: Tensor) -> tuple[Tensor, ...]:
        return packed.split(self.rows_at_step, dim=1)


@dataclass(frozen=True)
class Steering:
    """What attention does to a pass. Each tensor is packed, or None."""

    word_gates: Tensor | None = None  # scale the inputs
    # The word gates are instead sigmoid(previous state . state_weights + offset):
    state_weights: Tensor | None = None
    offsets: Tensor | None = None
    gate_offsets: Tensor | None = None  # added inside the update and forget gates
    updates: Tensor | None = None  # replace the update gates


@dataclass(frozen=True)
class Reading:
    """Packed results of a pass."""

    states: Tensor
    updates: list[Tensor]  # by step
    word_gates: list[Tensor]  # by step, if they depend on the state


class Gru(nn.Module):
    """Both directions step together, as one batched product."""

    def __init__(self, inputs: int, hidden: int, directions: int) -> None:
        super().__init__()
        self.hidden, self.directions = hidden, directions
        self.from_input = orthogonal(directions, inputs, hidden, blocks=3)  # update, forget, candidate
        self.gates_from_state = orthogonal(directions, hidden, hidden, blocks=2)
        self.candidate_from_state = orthogonal(directions, hidden, hidden)

    def forward(self, words: Tensor, packing: Packing, steering: Steering) -> Reading:
        projected = words @ self.from_input
        if steering.word_gates is not None:
            projected = projected * steering.word_gates
        into_gates, into_candidate = projected.split([2 * self.hidden, self.hidden], dim=-1)
        if steering.gate_offsets is not None:
            into_gates = into_gates + steering.gate_offsets
        weights, offsets, forced = (
            () if part is None else packing.by_step(part)
            for part in (steering.state_weights, steering.offsets, steering.updates)
        )

        state = words.new_zeros(self.directions, packing.rows, self.hidden)
        states, updates, word_gates = [], [], []
        inputs = zip(packing.by_step(into_gates), packing.by_step(into_candidate), strict=True)
        for step, (gates, candidate) in enumerate(inputs):
            if gates.shape[1] < state.shape[1]:
                state = state[:, : gates.shape[1]]
            if weights:
                word_gates.append(((state * weights[step]).sum(-1, keepdim=True) + offsets[step]).sigmoid())
                gates, candidate = gates * word_gates[-1], candidate * word_gates[-1]
            update, forget = torch.baddbmm(gates, state, self.gates_from_state).sigmoid().chunk(2, dim=-1)
            updates.append(forced[step] if forced else update)
            state = state.lerp(torch.baddbmm(candidate, forget * state, self.candidate_from_state).tanh(), updates[-1])
            states.append(state)
        return Reading(torch.cat(states, dim=1), updates, word_gates)


def orthogonal(directions: int, inputs: int, outputs: int, blocks: int = 1) -> nn.Parameter:
    """Each block starts with singular values of 1, so that texts that share words start with like states."""
    parts = [nn.init.orthogonal_(torch.empty(inputs, outputs)) for _ in range(directions * blocks)]
    return nn.Parameter(torch.stack([torch.cat(parts[way::directions], dim=1) for way in range(directions)]))
