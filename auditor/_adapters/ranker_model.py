"""The `Model` for the rankers that `auditor train` builds.

Their gates are computed a step at a time, so the net hands them over whole, and takes replacements as an argument.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from auditor._adapters.encoders import PAIR_IDS
from auditor._adapters.tasks import Task
from auditor._adapters.text_model import at_positions, masked, one_token, stack
from auditor._model import Edit, Example, Feed, Site, Traits
from auditor._nets.pooled import PAD
from auditor._nets.rankers import MASK, Answers, Ranker, pooled
from auditor._tapping.wiring import IDS

ATTENTION_IN_WORDS = {
    "oarnn": "pooling weights, over the answer",
    "iarnn-word": "the gate on each word of the answer",
    "iarnn-context": "the gate on each word of the answer, averaged over directions",
    "iarnn-gate": "the mean update gate at each word of the answer. This is the auditor's own definition: "
    "the model has no weight per word",
}
_TASK = Task("score", ())


@dataclass(frozen=True)
class RankerModel:
    net: Ranker
    device: torch.device
    hide: str

    @cached_property
    def traits(self) -> Traits:
        name, gru = self.net.architecture, self.net.gru
        heads = {"iarnn-context": gru.directions, "iarnn-gate": gru.directions * gru.hidden}.get(name, 1)
        missing = None if name in ATTENTION_IN_WORDS else "the model has no attention"
        sites = () if missing else (Site(name, pooled=True, heads=heads, gates=name != "oarnn"),)
        return Traits(
            "score", (), self.hide, sites, missing, missing, batch_tokens=4096, ranks=True, resumes=name == "oarnn"
        )

    def hidden(self, example: Example, keep: np.ndarray) -> Feed:
        if self.hide == "mask":
            return masked(example.feed, ~keep, MASK)
        return at_positions(example.feed, keep) if keep.any() else one_token(example.feed, PAD, blank=False)

    def baseline(self, example: Example) -> Feed:
        return masked(example.feed, np.ones(example.length, bool), MASK)

    def forward(self, feeds: list[Feed], edit: Edit | None = None) -> Tensor:
        edit, net = edit or Edit(), self.net
        questions = torch.stack([self._question(feed[PAIR_IDS].tobytes()) for feed in feeds])
        embedded = net.embedding(stack(feeds, self.device)[IDS])
        if edit.embeddings:
            embedded = edit.embeddings(0, embedded)
        answers: Answers = edit.prefix or net.answers(embedded, questions)
        vectors = answers.vectors
        if edit.attention and edit.sites and answers.weights is not None:
            real = answers.weights.expand(len(feeds), -1, -1)[:, :, None]
            if (edited := edit.attention(0, real, real.detach().log())) is not real:
                weights = edited[:, :, 0].to(embedded)
                if self.traits.resumes:
                    vectors = pooled(weights, answers.states)
                else:
                    vectors = net.answers(embedded, questions, weights=weights).vectors
        return net.score(questions, vectors)[:, None].cpu().double()

    def embeddings(self, feed: Feed) -> tuple[Tensor, ...]:
        return (self.net.embedding(stack([feed], self.device)[IDS]),)

    def aim(self, example: Example, output: Tensor, rng: np.random.Generator) -> Example | str:
        return _TASK.aim(replace(example, read_rows=tuple(range(example.length))), output, rng)

    def logits(self, example: Example, outputs: Tensor) -> Tensor:
        return outputs

    def prefix(self, feed: Feed, site: int) -> Answers:
        return self.net.answers(self.embeddings(feed)[0], self._question(feed[PAIR_IDS].tobytes())[None])

    @cached_property
    def _question(self) -> Callable[[bytes], Tensor]:
        """A question is never changed, so each is read once."""

        @lru_cache(maxsize=1024)
        def read(ids: bytes) -> Tensor:
            with torch.no_grad():
                return self.net.questions(torch.tensor(np.frombuffer(ids, np.int64)[None], device=self.device))[0]

        return read
