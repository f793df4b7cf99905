"""A narrow BiLSTM and a small BERT, trained on sentences. Their weights are kept, so that each is trained once."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import auditor
from validation.deceivers.encoder import Encoder
from validation.deceivers.sentences import LABELS, PAD, UNKNOWN, Sentences

_BATCH = 64


class BiLstm(Encoder):
    def __init__(self, words: int) -> None:
        super().__init__(words, recurrent=True)

    def forward(self, ids: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(ids)[0]


class Bert(nn.Module):
    """Two layers of width 32. The pad's id, which no sentence has, stands for [CLS]."""

    def __init__(self, words: int) -> None:
        import transformers

        super().__init__()
        sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 2}
        plain = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0, "pad_token_id": None}
        config: dict[str, Any] = {"vocab_size": words, "max_position_embeddings": 80} | sizes | plain
        self.bert = transformers.BertForSequenceClassification(transformers.BertConfig(**config))
        # Pre-training would have taught it that positions lie along a line. From random ones, order is slow to learn.
        angles = torch.arange(80)[:, None] * torch.logspace(-0.5, -1.7, 16)
        self.bert.bert.embeddings.position_embeddings.weight.data = 0.03 * torch.cat([angles.sin(), angles.cos()], 1)

    def forward(self, ids: Tensor) -> Tensor:
        return self.bert(F.pad(ids, (1, 0), value=PAD)).logits


FAMILIES: dict[str, tuple[Callable[[int], nn.Module], float]] = {"BiLSTM": (BiLstm, 1e-2), "BERT": (Bert, 2e-3)}


@dataclass(frozen=True)
class Trainer:
    family: str
    ids: dict[str, int]
    folder: Path

    def trained(
        self, epochs: Sequence[Sentences], seed: int, start: nn.Module | None = None, aim: Sentences | None = None
    ) -> nn.Module:
        """On each epoch's sentences in turn, from `start` if given. It stops once it gets 99.5% of `aim` right."""
        build, rate = FAMILIES[self.family]
        torch.manual_seed(seed)
        net = build(len(self.ids))
        net.load_state_dict((start or net).state_dict())
        weights = [each.numpy().tobytes() for each in net.state_dict().values()]
        recipe = hashlib.sha256(repr((epochs, aim, rate)).encode() + b"".join(weights))
        if (path := self.folder / f"{recipe.hexdigest()[:16]}.pt").exists():
            net.load_state_dict(torch.load(path))
            return net.eval()
        optimiser = torch.optim.AdamW(net.parameters(), rate, fused=True)
        for done, sentences in enumerate(epochs):
            optimiser.param_groups[0]["lr"] = rate * min(1, 2 * (1 - done / len(epochs)))
            groups = self._by_length(sentences)
            batches = [(ids[at], labels[at]) for ids, labels in groups for at in torch.randperm(len(ids)).split(_BATCH)]
            for number in torch.randperm(len(batches)).tolist():
                ids, labels = batches[number]
                optimiser.zero_grad()
                (F.cross_entropy(net.train()(ids), labels, reduction="sum") / _BATCH).backward()
                nn.utils.clip_grad_norm_(net.parameters(), 1.0)
                optimiser.step()
            if aim and self.accuracy(net, aim) >= 0.995:
                break
        self.folder.mkdir(parents=True, exist_ok=True)
        torch.save(net.state_dict(), path)
        return net.eval()

    @torch.no_grad()
    def accuracy(self, net: nn.Module, sentences: Sentences) -> float:
        right = sum(int((net.eval()(ids).argmax(1) == labels).sum()) for ids, labels in self._by_length(sentences))
        return right / len(sentences)

    def wrapped(self, net: nn.Module) -> Any:
        return auditor.wrap(net, str.split, self.ids, LABELS, pad_to=0)

    def _by_length(self, sentences: Sentences) -> list[tuple[Tensor, Tensor]]:
        """So that no net ever sees padding."""
        groups: dict[int, Sentences] = {}
        for sentence in sentences:
            groups.setdefault(len(sentence[0]), []).append(sentence)
        return [
            (
                torch.tensor([[self.ids.get(word, UNKNOWN) for word in words] for words, _ in group]),
                torch.tensor([label for _, label in group]),
            )
            for group in groups.values()
        ]
