"""Planted models that are trained for a second or two, and so are as untidy as real ones.

The architecture and the loss fix the truth. Training that misses its aim starts again, before any audit.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import auditor
from validation.texts import IDS, IS_CUE, Texts, tokenizer

WIDTH = 32
ATTEMPTS, STEPS = 10, 400
_IS_CUE = torch.from_numpy(IS_CUE)


class Encoder(nn.Module):
    """Jain and Wallace's average and BiLSTM encoders, with additive attention and PyTorch's own initialisation."""

    def __init__(self, recurrent: bool, outputs: int = 2) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(IDS), WIDTH, padding_idx=0)
        self.lstm = nn.LSTM(WIDTH, WIDTH // 2, batch_first=True, bidirectional=True) if recurrent else None
        self.project = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh())
        self.score = nn.Sequential(nn.Linear(WIDTH, WIDTH // 2), nn.Tanh(), nn.Linear(WIDTH // 2, 1))
        self.output = nn.Linear(WIDTH, outputs)

    def forward(self, ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The logits, the weights, and the logits that each state would give alone."""
        embedded = self.embedding(ids)
        states = self.lstm(embedded)[0] if self.lstm else self.project(embedded)
        weights, alone = self.score(states)[..., 0].softmax(1), self.output(states)
        return (weights[..., None] * alone).sum(1), weights, alone


def bert(layers: int, head: str = "SequenceClassification", **config: Any) -> nn.Module:
    import transformers

    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_attention_heads": 2, "num_hidden_layers": layers}
    sizes |= {"vocab_size": len(IDS), "max_position_embeddings": 64}
    plain = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, "attn_implementation": "eager"}
    return getattr(transformers, f"BertFor{head}")(transformers.BertConfig(**sizes, **plain, **config))


@dataclass(frozen=True)
class TrainedEncoder:
    texts: Texts
    classes: int = 2
    recurrent: bool = False  # and then every state is also trained to give the text's logits alone

    def __call__(self, rng: np.random.Generator) -> Any:
        def new() -> nn.Module:
            net = Encoder(self.recurrent, self.classes)
            nn.init.normal_(net.embedding.weight, std=0.25)
            return net

        def run(net: nn.Module, ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            logits, weights, alone = net(ids)
            unlike = F.mse_loss(alone, logits[:, None].expand_as(alone)) if self.recurrent else torch.zeros(())
            return logits, weights, unlike

        torch.manual_seed(int(rng.integers(2**31)))
        net = _trained(new, run, _batches(self.texts, rng, special_tokens=False), on_cue=True, rate=1e-2)
        return auditor.wrap(net, str.split, IDS)


@dataclass(frozen=True)
class TrainedBert:
    layers: int
    on_cue: bool  # whether the last layer is trained to look at the cue, or away from it

    def __call__(self, rng: np.random.Generator) -> Any:
        def run(net: nn.Module, ids: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            result = net(ids, output_attentions=True)
            return result.logits, result.attentions[-1][:, :, 0].mean(1), torch.zeros(())

        torch.manual_seed(int(rng.integers(2**31)))
        net = _trained(lambda: bert(self.layers), run, _batches(Texts(), rng, special_tokens=True), self.on_cue, 3e-3)
        return auditor.wrap(net, tokenizer())


def _batches(texts: Texts, rng: np.random.Generator, special_tokens: bool) -> Iterator[tuple[Tensor, Tensor]]:
    while True:
        length = int(rng.integers(*texts.lengths, endpoint=True))
        drawn = [texts.words(rng, length) for _ in range(32)]
        rows = [["[CLS]", *words, "[SEP]"] if special_tokens else words for words, _ in drawn]
        yield torch.tensor([[IDS[word] for word in row] for row in rows]), torch.tensor([label for _, label in drawn])


def _trained(
    new: Callable[[], nn.Module],
    run: Callable[[nn.Module, Tensor], tuple[Tensor, Tensor, Tensor]],
    batches: Iterator[tuple[Tensor, Tensor]],
    on_cue: bool,
    rate: float,
) -> nn.Module:
    """`run` gives the logits, the heatmap, and a further loss. Stops once 30 fresh batches in a row meet every aim."""
    for _ in range(ATTEMPTS):
        net, streak = new(), 0
        optimiser = torch.optim.Adam(net.parameters(), rate)
        for ids, labels in islice(batches, STEPS):
            logits, weights, further = run(net, ids)
            cues = _IS_CUE[ids]
            mass = (weights * cues).sum(1)[cues.any(1)]
            astray = (1 - mass if on_cue else mass * ids.shape[1]).sum() / max(1, len(mass))
            error = F.cross_entropy(logits, labels)
            optimiser.zero_grad()
            (error + astray + further).backward()
            optimiser.step()
            # It must be confident, or the further loss could be small only because all the logits are.
            planted = (logits.argmax(1) == labels).all() and error < 0.05 and max(astray, further) < 0.2
            streak = streak + 1 if planted else 0
            if streak == 30:
                return net.eval()
    raise RuntimeError("Training did not plant what it was meant to, so the model's truth is unknown.")
