"""Planted rankers. An answer scores by repeating its question's topic, and every answer has an idle marker word."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import auditor
from validation.weighers.mechanism import Mechanism, Trial

QUESTIONS = 150
_TOPICS = [f"topic{number}" for number in range(12)]
_FILLERS = [f"word{number}" for number in range(60)]
_MARKERS = [f"marker{number}" for number in range(4)]
_ASKING = ("who", "how")
IDS = {word: number for number, word in enumerate(["<pad>", "<unk>", *_ASKING, *_TOPICS, *_MARKERS, *_FILLERS])}
_MARKER, _HOW, _NOISE = -3, -2, -1  # columns of an embedding, after those of the topics


@dataclass(frozen=True)
class RankerDesign:
    mechanism: Mechanism
    words: tuple[int, int]
    wrong: int  # answers to each question
    other_topics: int  # in each answer; a heatmap that ignored the question would light them too


class RankerNet(nn.Module):
    def __init__(self, design: RankerDesign, rng: np.random.Generator) -> None:
        super().__init__()
        table = torch.zeros(len(IDS), len(_TOPICS) + 3)
        table[[IDS[word] for word in _TOPICS], range(len(_TOPICS))] = 1
        table[[IDS[word] for word in _MARKERS], _MARKER] = table[IDS["how"], _HOW] = 1
        table[2:, _NOISE] = torch.tensor(rng.uniform(-0.25, 0.25, len(IDS) - 2))
        self.mechanism, self.embedding = design.mechanism, nn.Embedding.from_pretrained(table)

    def forward(self, question: Tensor, answer: Tensor, withheld: Tensor | None = None) -> tuple[Tensor, Tensor]:
        asked, words = self.embedding(question).sum(1), self.embedding(answer)
        evidence, is_how = (words[..., :_MARKER] * asked[:, None, :_MARKER]).sum(-1), asked[:, _HOW, None] > 0
        weights = self.mechanism.weights(evidence, words[..., _MARKER], words[..., _NOISE], is_how)
        values = self.mechanism.values(evidence, words[..., _MARKER], is_how) + 0.05 * words[..., _NOISE]
        used = weights if withheld is None else weights * ~withheld
        return self.mechanism.output(used, values, evidence, is_how), weights


class PlantedRanker:
    def __init__(self, rng: np.random.Generator, faithful: bool) -> None:
        shortest = int(rng.integers(8, 20))
        self.design = design = RankerDesign(
            Mechanism.drawn(rng, faithful, ("softmax", "gates")),
            (shortest, shortest + int(rng.choice([2, 8, 20]))),
            int(rng.integers(1, 4)),
            int(rng.integers(3)),
        )
        self.net = RankerNet(design, rng)
        self.records = [record for number in range(QUESTIONS) for record in self._candidates(number, rng)]

    def _candidates(self, number: int, rng: np.random.Generator) -> Iterator[dict[str, Any]]:
        design = self.design
        topic, *others = rng.permutation(_TOPICS).tolist()
        question = " ".join([rng.choice(_ASKING), topic, *rng.choice(_FILLERS, 3)])
        for label in rng.permutation([1] + [0] * design.wrong).tolist():
            planted = [rng.choice(_MARKERS), *rng.choice(others, design.other_topics)]
            planted += [topic] * design.mechanism.cues * label
            words = [*planted, *rng.choice(_FILLERS, rng.integers(*design.words, endpoint=True) - len(planted))]
            yield {"question": question, "answer": " ".join(rng.permutation(words)), "label": label, "group": number}

    def trials(self) -> Iterator[Trial]:
        for record in self.records:
            if record["label"]:
                yield self._trial(
                    *(torch.tensor([[*map(IDS.get, record[name].split())]]) for name in ("question", "answer"))
                )

    def _trial(self, question: Tensor, answer: Tensor) -> Trial:
        def run(blanked: Tensor, withheld: Tensor) -> tuple[float, Tensor]:
            score, weights = self.net(question, answer.masked_fill(blanked, IDS[_FILLERS[0]]), withheld)
            return score.item(), weights

        return Trial(run, answer == question[0, 1])

    def audit(self, **options: Any) -> auditor.Report:
        model = auditor.wrap(
            self.net, str.split, IDS, call=lambda net, question, answer: net(question, answer), task="score", pad_to=0
        )
        fields = {"text_field": "question", "pair_field": "answer", "explain": "second"}
        return auditor.audit(model, self.records, **fields, **options)
