"""The `Model` for the rankers that `auditor train` builds.

Their gates are computed a step at a time, so the net hands them over whole, and takes replacements as an argument.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from auditor._core.example import ModelInputs
from auditor._core.hooks import Hooks, Site
from auditor._core.model import Model, Traits
from auditor._hooks.hooked_module import IDS
from auditor._models.discovery.weights_in_use import tensors_sha256
from auditor._models.inputs.encoders import PAIR_IDS
from auditor._models.inputs.words import Words
from auditor._models.targets.score import Score
from auditor._models.torch_model import TorchModel, stack
from auditor._nets.rankers import Answers, Ranker, pooled
from auditor._util.causes import Cause

ATTENTION_IN_WORDS = {
    "oarnn": "pooling weights, over the answer",
    "iarnn-word": "the gate on each word of the answer",
    "iarnn-context": "the gate on each word of the answer, averaged over directions",
    "iarnn-gate": "the mean update gate at each word of the answer. This is the auditor's own definition: "
    "the model has no weight per word",
}
_NO_ATTENTION = Cause("no-attention", "the model has no attention")


class RankerModel(TorchModel):
    def __init__(self, net: Ranker, words: Words, device: torch.device) -> None:
        self.net, self.module, self.device = net, net, device
        name, gru = net.architecture, net.gru
        heads = {"iarnn-context": gru.directions, "iarnn-gate": gru.directions * gru.hidden}.get(name, 1)
        missing = None if name in ATTENTION_IN_WORDS else _NO_ATTENTION
        sites = () if missing else (Site(name, pooled=True, heads=heads, gates=name != "oarnn"),)
        self.traits = Traits(
            Score(on_label_scale=False), words, sites, missing, missing, batch_tokens=4096, resumes=name == "oarnn"
        )

    def outputs(self, rows: Sequence[ModelInputs], hooks: Hooks) -> Tensor:
        net = self.net
        questions = torch.stack([self._question(inputs[PAIR_IDS].tobytes()) for inputs in rows])
        embedded = net.embedding(stack(rows, self.device)[IDS])
        if hooks.embeddings:
            embedded = hooks.embeddings(0, embedded)
        answers: Answers = hooks.prefix or net.answers(embedded, questions)
        vectors = answers.vectors
        if hooks.attention and hooks.sites and answers.weights is not None:
            real = answers.weights.expand(len(rows), -1, -1)[:, :, None]
            if (edited := hooks.attention(0, real, real.detach().log())) is not real:
                weights = edited[:, :, 0].to(embedded)
                if self.traits.resumes:
                    vectors = pooled(weights, answers.states)
                else:
                    vectors = net.answers(embedded, questions, weights=weights).vectors
        return net.score(questions, vectors)[:, None, None].cpu().double()

    def weights_sha256(self) -> str:
        return tensors_sha256(self.net.state_dict().items())

    def with_module(self, module: Any) -> Model:
        return RankerModel(module, cast(Words, self.traits.kind), self.device)

    def embeddings(self, inputs: ModelInputs) -> tuple[Tensor, ...]:
        return (self.net.embedding(stack([inputs], self.device)[IDS]),)

    def prefix(self, inputs: ModelInputs, site: int) -> Answers:
        return self.net.answers(self.embeddings(inputs)[0], self._question(inputs[PAIR_IDS].tobytes())[None])

    @cached_property
    def _question(self) -> Callable[[bytes], Tensor]:
        """A question is never changed, so each is read once."""

        @lru_cache(maxsize=1024)
        def read(ids: bytes) -> Tensor:
            with torch.no_grad():
                return self.net.questions(torch.tensor(np.frombuffer(ids, np.int64)[None], device=self.device))[0]

        return read
