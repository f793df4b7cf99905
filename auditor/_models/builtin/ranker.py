"""The `Model` for the rankers that `auditor train` builds.

Their gates are computed a step at a time, so the net hands them over whole, and takes replacements as an argument.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from auditor._core.model import Edit, Example, ModelInputs, Site, Traits
from auditor._hooks.hooked_module import IDS
from auditor._models.discovery.text_model import at_positions, masked, one_token, stack
from auditor._models.inputs.words import PAIR_IDS
from auditor._models.targets.tasks import Task
from auditor._nets.pooled import PAD
from auditor._nets.rankers import MASK, Answers, Ranker, pooled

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

    def hidden(self, example: Example, keep: np.ndarray) -> ModelInputs:
        if self.hide == "mask":
            return masked(example.inputs, ~keep, MASK)
        return at_positions(example.inputs, keep) if keep.any() else one_token(example.inputs, PAD, blank=False)

    def baseline(self, example: Example) -> ModelInputs:
        return masked(example.inputs, np.ones(example.length, bool), MASK)

    def forward(self, all_inputs: list[ModelInputs], edit: Edit | None = None) -> Tensor:
        edit, net = edit or Edit(), self.net
        questions = torch.stack([self._question(inputs[PAIR_IDS].tobytes()) for inputs in all_inputs])
        embedded = net.embedding(stack(all_inputs, self.device)[IDS])
        if edit.embeddings:
            embedded = edit.embeddings(0, embedded)
        answers: Answers = edit.prefix or net.answers(embedded, questions)
        vectors = answers.vectors
        if edit.attention and edit.sites and answers.weights is not None:
            real = answers.weights.expand(len(all_inputs), -1, -1)[:, :, None]
            if (edited := edit.attention(0, real, real.detach().log())) is not real:
                weights = edited[:, :, 0].to(embedded)
                if self.traits.resumes:
                    vectors = pooled(weights, answers.states)
                else:
                    vectors = net.answers(embedded, questions, weights=weights).vectors
        return net.score(questions, vectors)[:, None].cpu().double()

    def embeddings(self, inputs: ModelInputs) -> tuple[Tensor, ...]:
        return (self.net.embedding(stack([inputs], self.device)[IDS]),)

    def aim(self, example: Example, output: Tensor, rng: np.random.Generator) -> Example | str:
        return _TASK.aim(replace(example, read_rows=tuple(range(example.length))), output, rng)

    def logits(self, example: Example, outputs: Tensor) -> Tensor:
        return outputs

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
