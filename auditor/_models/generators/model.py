"""The `Model` for generators. One pass over a prompt and the whole answer scores every statement."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor

from auditor._core.example import Example, ModelInputs
from auditor._core.hooks import Hooks
from auditor._core.model import Model, Traits
from auditor._core.outputs import finite
from auditor._core.statement import MOST_STATEMENTS, Answer, Statement
from auditor._core.target import Target
from auditor._data.sourced import sourced
from auditor._hooks.hooked_module import BLANK, IDS, as_failure
from auditor._models.discovery.weights_in_use import tensors_sha256
from auditor._models.generators.running import OnWeights, Running
from auditor._models.huggingface.files import quiet
from auditor._models.inputs.sources import Sources
from auditor._models.torch_model import frozen, with_weights_redrawn
from auditor._util.causes import Cause
from auditor._util.errors import AuditError

_MOST_ANSWERS = 4096  # that are remembered, since writing one costs far more than scoring it
_BEFORE = 8  # tokens of the prompt that are decoded with the answer, so that its first space is not lost


@dataclass
class Generator(Model):
    traits: Traits
    running: Running
    kind: Sources
    _written: dict[bytes, tuple[str, bool]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.module = self.running.net

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Between uses, whoever holds the module may change its weights."""
        try:
            with frozen(self.module), quiet():
                yield
        finally:
            self._written.clear()
            if self.running.prefixes:
                self.running.prefixes.clear()

    def predict(
        self, examples: Sequence[Example], rngs: Sequence[np.random.Generator], hooks: Hooks
    ) -> list[tuple[Target, Tensor] | Cause]:
        return [self._predicted(example) for example in examples]

    def score(self, rows: Sequence[ModelInputs], targets: Sequence[Target], hooks: Hooks | None = None) -> Tensor:
        found = []
        for inputs, target in zip(rows, targets, strict=True):
            if not isinstance(target, Statement):
                raise AuditError("A generator has no output but that for a statement of its answer.")
            found.append(self._of_statements(inputs[IDS], target, hooks))
        return torch.stack(found)[:, None]

    def embeddings(self, inputs: ModelInputs) -> tuple[Tensor, ...]:
        embedded = self.running.table(self.running.batch(inputs[IDS]))
        return (embedded * (1 - self.running.batch(inputs[BLANK]))[..., None] if BLANK in inputs else embedded,)

    def prefix(self, inputs: ModelInputs, site: int) -> Any:
        """It is kept by its ids, so there is nothing to hand over."""
        return self.running.prefixes

    def redrawn(self, rng: np.random.Generator) -> Model:
        running = replace(self.running, net=with_weights_redrawn(self.module, rng), prefixes=None)
        return Generator(self.traits, running, self.kind)

    def weights_sha256(self) -> str:
        return tensors_sha256(self.module.state_dict().items())

    def _predicted(self, example: Example) -> tuple[Target, Tensor] | Cause:
        record, kind = sourced(example.record), self.kind
        text, is_cut = (record.answer, False) if record.answer is not None else self._answer_to(example.inputs[IDS])
        answer = kind.answer_in(text, record, kind.lead_of(example), is_stored=record.answer is not None)
        if isinstance(answer, Cause):
            return answer
        nothing = kind.hidden(example, np.zeros(len(example.units), bool), "delete")
        rows = [nothing, kind.unrelated(example), example.inputs]
        logits = finite(self.score(rows, answer.targets[:1] * len(rows)), record.row)
        unsourced, unrelated, whole = map(tuple, logits[:, 0, : len(answer.statements)].tolist())
        scored: Answer = replace(answer, is_cut=is_cut, whole=whole, unsourced=unsourced, unrelated=unrelated)
        return scored.targets[0], logits[-1]

    def _answer_to(self, prompt: np.ndarray) -> tuple[str, bool]:
        """Greedily. Also says whether the model was stopped."""
        if (key := prompt.tobytes()) not in self._written:
            if len(self._written) == _MOST_ANSWERS:
                del self._written[next(iter(self._written))]
            ids, most = self.running.batch(prompt), self.kind.longest_answer
            with _as_failures():
                (written,) = self.running.net.generate(
                    input_ids=ids,
                    attention_mask=torch.ones_like(ids),
                    do_sample=False,
                    num_beams=1,
                    num_return_sequences=1,
                    max_new_tokens=most,
                    use_cache=True,
                    return_dict_in_generate=False,
                ).tolist()
            start = len(prompt) if self.kind.is_causal else 1
            before, both = (
                self.kind.tokenizer.decode(written[max(0, start - _BEFORE) : end], skip_special_tokens=True)
                for end in (start, None)
            )
            is_cut = len(written) - start >= most and written[-1] not in self.kind.tokenizer.all_special_ids
            self._written[key] = both[len(before) :], is_cut
        return self._written[key]

    def _of_statements(self, prompt: np.ndarray, target: Statement, hooks: Hooks | None) -> Tensor:
        replaced = hooks and hooks.embeddings
        on_weights = _on_statement(target, hooks) if hooks and hooks.attention and hooks.sites else None
        reuse = not replaced and (hooks is None or on_weights is not None)
        embedding = self.running.embedding(partial(_replacing, replaced, len(prompt))) if replaced else nullcontext()
        with _as_failures(), embedding:
            tokens = self.running.log_probabilities(prompt, target.answer.ids, reuse, on_weights)
        sums = torch.stack([tokens[slice(*said.tokens)].sum() for said in target.answer.statements])
        return torch.nn.functional.pad(sums, (0, MOST_STATEMENTS - len(sums)))


def _replacing(hook: Callable[[int, Tensor], Tensor], prompt: int, embedded: Tensor) -> Tensor:
    """A hook sees the prompt alone."""
    return torch.cat([hook(0, embedded[:, :prompt]), embedded[:, prompt:]], 1)


def _on_statement(target: Statement, hooks: Hooks) -> OnWeights:
    """A hook sees the weights from which the statement's own tokens are predicted."""
    sites, own = count(), slice(*target.own.tokens)

    def on_weights(weights: Tensor) -> Tensor:
        if (site := next(sites)) not in hooks.sites:
            return weights
        assert hooks.attention is not None
        edited = weights.clone()
        edited[:, :, own] = hooks.attention(site, weights[:, :, own], weights[:, :, own].detach().log())
        return edited

    return on_weights


@contextmanager
def _as_failures() -> Iterator[None]:
    try:
        yield
    except AuditError:
        raise
    except Exception as error:
        raise as_failure(error, "a prompt", "Check that the tokenizer is its own, or give --max-length.") from error
