"""Scores an answer to a question, with attention after the GRU or inside it (Wang, Liu and Zhao 2016)."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from auditor._nets.gru import Gru, Packing, Steering, orthogonal
from auditor._nets.pooled import EMBEDDING_STD, PAD, UNKNOWN

RANKERS = ("gru", "oarnn", "iarnn-word", "iarnn-context", "iarnn-gate")
WORD_GATED = ("iarnn-word", "iarnn-context")
SIMILARITIES = ("cosine", "gesd")
DROPOUT = 0.3
# Unknown words have their buckets, so this id is free to hold the mean word of the training text. A zero vector
# could not stand for a masked word: a cosine ignores scale, so the score would jump on leaving it.
MASK = UNKNOWN
_LEAST_OCCAM = 0.05


@dataclass(frozen=True)
class RankerSettings:
    embedding_size: int = 300
    hidden_size: int = 165
    similarity: str = "cosine"
    occam: bool = False
    one_direction: bool = False
    buckets: int = 8192  # vectors that the words outside the vocabulary share, by a hash of their spelling


@dataclass(frozen=True)
class Answers:
    vectors: Tensor
    states: Tensor  # [rows, length, width]
    # [rows, heads, length]. oarnn and iarnn-word have one head, iarnn-context one for each direction,
    # and iarnn-gate one for each number of its update gates, which training has no use for.
    weights: Tensor | None


class Ranker(nn.Module):
    """`present` flags the real positions of a batch that is padded on the right. None means that all are real."""

    def __init__(self, architecture: str, words: int, settings: RankerSettings) -> None:
        super().__init__()
        self.architecture, self.settings = architecture, settings
        size, hidden, directions = settings.embedding_size, settings.hidden_size, 1 if settings.one_direction else 2
        width = directions * hidden
        self.embedding = nn.Embedding(words + settings.buckets, size, padding_idx=PAD).requires_grad_(False)
        self.embedding.weight.mul_(EMBEDDING_STD)
        self.dropout = nn.Dropout(DROPOUT)
        self.gru = Gru(size, hidden, directions)
        if architecture == "oarnn":
            self.from_state = nn.Linear(width, hidden, bias=False)
            self.from_question = nn.Linear(width, hidden, bias=False)
            self.attention = nn.Linear(hidden, 1, bias=False)
        elif architecture == "iarnn-word":
            self.question_to_word = orthogonal(1, width, size)
        elif architecture == "iarnn-context":
            self.question_to_word = orthogonal(directions, width, size)
            self.state_to_word = orthogonal(directions, hidden, size)
        elif architecture == "iarnn-gate":
            self.question_to_gates = orthogonal(directions, width, hidden, blocks=2)
        if settings.occam:
            self.occam = nn.Linear(width, 1, bias=False)

    def forward(
        self,
        question_ids: Tensor,
        answer_ids: Tensor,
        question_present: Tensor | None = None,
        answer_present: Tensor | None = None,
    ) -> Tensor:
        questions = self.questions(question_ids, question_present)
        return self.score(questions, self.answers(self.embedding(answer_ids), questions, answer_present).vectors)

    def questions(self, ids: Tensor, present: Tensor | None = None) -> Tensor:
        packing = Packing(ids.shape, present, self.gru.directions, ids.device)
        words = packing.pack(self.embedding(ids)[None], self.dropout)
        return _mean(_side_by_side(packing.unpack(self.gru(words, packing, Steering()).states)), present)

    def answers(
        self, embedded: Tensor, questions: Tensor, present: Tensor | None = None, weights: Tensor | None = None
    ) -> Answers:
        """`weights` replace the attention's own."""
        packing = Packing(embedded.shape, present, self.gru.directions, embedded.device)
        words = packing.pack(embedded[None], self.dropout)
        steering = self._steering(words, questions, packing, weights)
        reading = self.gru(words, packing, steering)
        states = _side_by_side(packing.unpack(reading.states))

        if self.architecture == "oarnn":
            weights = self._outer_attention(states, questions, present) if weights is None else weights
            return Answers(pooled(weights, states), states, weights)
        if weights is None and steering.word_gates is not None:
            weights = packing.unpack(steering.word_gates)[0].mT  # the same in both directions
        elif weights is None and (reading.word_gates or (self.architecture == "iarnn-gate" and not self.training)):
            gates = reading.word_gates or reading.updates
            weights = _side_by_side(packing.unpack(torch.cat(gates, dim=1))).mT
        return Answers(_mean(states, present), states, weights)

    def score(self, questions: Tensor, answers: Tensor) -> Tensor:
        if self.settings.similarity == "cosine":
            return torch.cosine_similarity(questions, answers, dim=-1)
        return ((questions * answers).sum(-1) + 1).sigmoid() / (1 + (questions - answers).norm(dim=-1))

    def occam_penalty(self, questions: Tensor, gates: Tensor, present: Tensor) -> Tensor:
        """For each row: the total of its gates, at a price that the question sets."""
        return self.occam(questions)[:, 0].clamp(min=_LEAST_OCCAM) * (gates.mean(1) * present).sum(-1)

    def _steering(self, words: Tensor, questions: Tensor, packing: Packing, weights: Tensor | None) -> Steering:
        steering = Steering()
        if self.architecture == "iarnn-gate":
            steering = Steering(gate_offsets=(questions @ self.question_to_gates)[:, packing.row_of])
            if weights is not None:
                by_direction = weights.unflatten(1, (self.gru.directions, -1)).permute(1, 0, 3, 2)
                steering = replace(steering, updates=packing.pack(by_direction))
        elif self.architecture in WORD_GATED and weights is not None:
            steering = Steering(word_gates=packing.pack(weights.transpose(0, 1)[..., None]))
        elif self.architecture in WORD_GATED:
            matches = ((questions @ self.question_to_word)[:, packing.row_of] * words).sum(-1, keepdim=True)
            if self.architecture == "iarnn-word":
                return Steering(word_gates=matches.sigmoid())
            return Steering(state_weights=words @ self.state_to_word.mT, offsets=matches)
        return steering

    def _outer_attention(self, states: Tensor, questions: Tensor, present: Tensor | None) -> Tensor:
        scores = self.attention((self.from_state(states) + self.from_question(questions)[:, None]).tanh()).mT
        return (scores if present is None else scores.masked_fill(~present[:, None], -torch.inf)).softmax(-1)


def pooled(weights: Tensor, states: Tensor) -> Tensor:
    return (weights @ states)[:, 0]


def _side_by_side(by_direction: Tensor) -> Tensor:
    return by_direction.permute(1, 2, 0, 3).flatten(2)


def _mean(states: Tensor, present: Tensor | None) -> Tensor:
    return states.mean(1) if present is None else states.sum(1) / present.sum(1, keepdim=True)
