"""The only caller of a model. It pools rows, drops repeats, fills batches and counts the work."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from auditor._core.devices import is_out_of_memory
from auditor._core.model import NOISE, Edit, Example, Model, ModelInputs
from auditor._core.outputs import Effect, log_odds
from auditor._util.errors import AuditError
from auditor._util.failures import NOT_FINITE, ModelFailed, isolating
from auditor._util.seeds import generator

T = TypeVar("T")
# Takes the rows' numbers, a site's number and its weights; returns the weights to use.
RowEdit = Callable[[slice, int, Tensor], Tensor]
_MASKED_SCORE = -5000  # masks add -10,000 or less


@dataclass
class Usage:
    """Work done by the model. A backward pass counts its tokens a second time."""

    passes: int = 0
    rows: int = 0
    tokens: float = 0
    model_seconds: float = 0


@dataclass(frozen=True)
class Attention:
    """One site's weights for one example."""

    mean: np.ndarray  # [queries, keys], over the heads
    read: np.ndarray  # [heads, keys], over the queries that the model's head reads
    permitted: np.ndarray | None  # [queries, keys], where a causal mask or a window forbids some


class Probe:
    def __init__(self, model: Model, seed: int, batch_tokens: int | None = None) -> None:
        self.model, self.traits, self.seed = model, model.traits, seed
        self.batch_tokens = batch_tokens or self.traits.batch_tokens
        self.score_spread = 1.0
        self.usage = Usage()
        self.on_work: Callable[[float], None] = lambda tokens: None
        self._whole: dict[str, Tensor] = {}  # each example's unedited output
        self._memo: dict[Hashable, Any] = {}
        self._draw, self._samples = 0, self.traits.samples

    def resampled(self, model: Model, draw: int, samples: int) -> "Probe":
        """For a stochastic model, under another draw of its noise. Its work is counted here."""
        if model is self.model and (draw, samples) == (self._draw, self._samples):
            return self
        other = Probe(model, self.seed, self.batch_tokens if model is self.model else None)
        other.usage, other.on_work = self.usage, lambda tokens: self.on_work(tokens)
        other._draw, other._samples = draw, samples
        return other

    def rng(self, example: Example, purpose: str) -> np.random.Generator:
        return generator(self.seed, example.record.key, purpose)

    def remembered(self, example: Example, name: Hashable, compute: Callable[[], T]) -> T:
        key = (example.record.key, name)
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def forget(self) -> None:
        """Called between groups of examples, so that memory does not grow with the sample."""
        self._memo.clear()

    def predict(self, examples: Sequence[Example]) -> list[Example | str | ModelFailed]:
        """Each example aimed at its prediction, or the reason that it has none to explain."""
        return [
            example
            if isinstance(example, ModelFailed)
            else self.model.aim(example, self._whole[example.record.key], self.rng(example, "target"))
            for example in isolating(examples, self.adopt)
        ]

    def adopt(self, examples: Sequence[Example]) -> list[Example]:
        """Gives the examples this probe's noise, and runs them whole. They keep the aim that they have."""
        if self._samples:
            examples = [replace(example, inputs=example.inputs | {NOISE: self._noise(example)}) for example in examples]
        for example, output in zip(examples, self._outputs([example.inputs for example in examples]), strict=True):
            self._whole[example.record.key] = _finite(torch.from_numpy(output), example)
        return list(examples)

    def each_sample(self, example: Example) -> Tensor:
        """`[samples, classes]` logits for the whole example."""
        return self._logits(example, self._whole[example.record.key].reshape(max(1, self._samples), -1))

    def reference(self, example: Example) -> Tensor:
        """The logits for the whole example."""
        return self._logits(example, self._whole[example.record.key][None])[0]

    def effect(self, example: Example, logits: Tensor) -> Effect:
        return Effect.of(_finite(logits.detach(), example), self.reference(example), example.target)

    def hide(self, examples: Sequence[Example], keeps: Sequence[np.ndarray]) -> list[Effect]:
        """`keeps` has, for each example, `[rows, units]` flags of the units that stay."""
        all_inputs = [
            self.model.hidden(example, row) for example, keep in zip(examples, keeps, strict=True) for row in keep
        ]
        outputs = iter(self._outputs(all_inputs))
        return [
            self.effect(example, self._logits(example, torch.from_numpy(np.stack([next(outputs) for _ in keep]))))
            for example, keep in zip(examples, keeps, strict=True)
        ]

    def shifts_by_sample(self, example: Example, keep: np.ndarray) -> np.ndarray:
        """`[samples, rows]`: what hiding does to the target's log-odds in each sample."""
        outputs = torch.from_numpy(np.stack(self._outputs([self.model.hidden(example, row) for row in keep])))
        after = log_odds(self._logits(example, outputs.reshape(len(keep) * self._samples, -1)), example.target)
        return (after.reshape(len(keep), -1) - log_odds(self.each_sample(example), example.target)).numpy().T

    def attention(self, example: Example) -> list[Attention]:
        def read() -> list[Attention]:
            found = []

            def keep(site: int, weights: Tensor, scores: Tensor) -> Tensor:
                heads = weights[0].cpu()
                pooled = self.traits.sites[site].pooled
                rows = heads if pooled else heads[:, list(example.read_rows)]
                permitted = None if pooled else _permitted(scores[0])
                found.append(Attention(heads.mean(0).numpy(), rows.double().mean(1).numpy(), permitted))
                return weights

            self.run(example, 1, Edit(attention=keep, sites=range(len(self.traits.sites))))
            return found

        return self.remembered(example, "attention", read)

    def with_attention(self, example: Example, rows: int, sites: Collection[int], edit: RowEdit) -> Tensor:
        """Logits for `rows` copies of the example, each with its own attention. Differentiable in the edit."""
        prefix = self.remembered(example, ("prefix", min(sites)), partial(self._prefix, example, min(sites)))

        def run(part: slice) -> Tensor:
            on_part = Edit(attention=lambda site, weights, _: edit(part, site, weights), sites=sites, prefix=prefix)
            return self.run(example, part.stop - part.start, on_part)

        return torch.cat(self.in_batches(rows, example.length, run))

    def contributions(self, example: Example, attention: RowEdit | None = None) -> np.ndarray:
        """`[samples, units]`: each cell's term in the target's log-odds, under the real attention or an edit of it."""
        found: list[np.ndarray] = []

        def read(terms: Tensor) -> Tensor:
            found.extend(example.per_unit(sample) for sample in terms[0].cpu().double().numpy())
            return terms

        edit = Edit(contributions=read)
        if attention:
            edit = replace(edit, attention=lambda site, weights, _: attention(slice(0, 1), site, weights), sites=[0])
        self.run(example, 1, edit)
        return np.array(found) * (1 if example.target else -1)

    def target_at(self, example: Example, embeddings: Sequence[Tensor]) -> Tensor:
        """The target's log-odds with the embeddings replaced, one row for each of theirs."""
        logits = self.run(example, len(embeddings[0]), Edit(lambda number, _: embeddings[number]))
        return log_odds(logits, example.target)

    def run(self, example: Example, rows: int, edit: Edit) -> Tensor:
        """One forward pass over copies of the example."""
        return self._logits(example, self._forward([example.inputs] * rows, edit))

    @contextmanager
    def gradients(self) -> Iterator[None]:
        """Encloses forward and backward passes."""
        before, began = self.usage.model_seconds, perf_counter()
        # cuDNN refuses a recurrent layer's backward pass in eval mode.
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
            yield
        self.usage.model_seconds = before + perf_counter() - began

    def rows_per_pass(self, length: int) -> int:
        # A backward pass keeps every layer's activations, so it takes fewer rows.
        tokens = self.batch_tokens // 2 if torch.is_grad_enabled() else self.batch_tokens
        return max(1, min(tokens // length, self.traits.max_rows or tokens))

    def shrinking(self, length: int, attempt: Callable[[int], T]) -> T:
        """Calls `attempt` with the rows that fit in a pass, and with fewer if memory runs out."""
        while True:
            rows = self.rows_per_pass(length)
            try:
                return attempt(rows)
            except (MemoryError, RuntimeError) as error:
                self.shrink(error, length, rows)

    def shrink(self, error: Exception, length: int, rows: int) -> None:
        """Makes the batches smaller if that could mend the error, and raises if not."""
        if not is_out_of_memory(error):
            raise error
        if rows == 1:
            raise AuditError(f"One input of {length} tokens does not fit in memory. Lower --max-length.") from error
        self.batch_tokens //= 2

    def in_batches(self, count: int, length: int, run: Callable[[slice], T], rows_each: int = 1) -> list[T]:
        """Calls `run` on as many of `count` items at a time as fit in a pass."""
        results, done = [], 0

        def next_batch(rows: int) -> tuple[T, int]:
            # Equal parts, so that the last is not a sliver.
            passes = -(-(count - done) // max(1, rows // rows_each))
            part = slice(done, done - (done - count) // passes)
            return run(part), part.stop

        while done < count:
            result, done = self.shrinking(length, next_batch)
            results.append(result)
        return results

    def _noise(self, example: Example) -> np.ndarray:
        return np.array([self.rng(example, f"noise {self._draw}").integers(2**62), self._samples])

    def _outputs(self, all_inputs: list[ModelInputs]) -> list[np.ndarray]:
        keys = [_content_key(inputs) for inputs in all_inputs]
        by_shape: dict[tuple[Any, ...], dict[bytes, ModelInputs]] = defaultdict(dict)
        for key, inputs in zip(keys, all_inputs, strict=True):
            if key not in self._memo:
                by_shape[tuple((name, values.shape) for name, values in inputs.items())][key] = inputs
        for group in by_shape.values():
            self._memo.update(zip(group, self._all_rows(list(group.values())), strict=True))
        return [self._memo[key] for key in keys]

    def _all_rows(self, all_inputs: list[ModelInputs]) -> np.ndarray:
        return torch.cat(
            self.in_batches(len(all_inputs), _length(all_inputs[0]), lambda part: self._forward(all_inputs[part]))
        ).numpy()

    def _forward(self, all_inputs: list[ModelInputs], edit: Edit | None = None) -> Tensor:
        began = perf_counter()
        outputs = self.model.forward(all_inputs, edit)
        length = 1 if edit and edit.prefix and self.traits.resumes else _length(all_inputs[0])
        rows = len(all_inputs) * (self._samples if self.traits.samples_are_rows else 1)
        self._count(rows, rows * length * (2 if torch.is_grad_enabled() else 1), began)
        return outputs

    def _prefix(self, example: Example, site: int) -> Any:
        for key in [key for key in self._memo if isinstance(key, tuple) and key[1] == ("prefix", site)]:
            del self._memo[key]  # large, and examples are edited one after another
        began = perf_counter()
        with torch.no_grad():
            prefix = self.model.prefix(example.inputs, site)
        if prefix is not None:
            self._count(1, example.length, began)
        return prefix

    def _count(self, rows: int, tokens: int, began: float) -> None:
        self.usage.model_seconds += perf_counter() - began
        self.usage.passes += 1
        self.usage.rows += rows
        self.usage.tokens += tokens
        self.on_work(tokens)

    def _logits(self, example: Example, outputs: Tensor) -> Tensor:
        return self.model.logits(example, outputs) / self.score_spread


def _length(inputs: ModelInputs) -> int:
    return len(next(iter(inputs.values())))


def _content_key(inputs: ModelInputs) -> bytes:
    hasher = hashlib.blake2b(digest_size=16)
    for name, values in inputs.items():
        hasher.update(f"{name}{values.shape}".encode() + values.tobytes())
    return hasher.digest()


def _finite(outputs: Tensor, example: Example) -> Tensor:
    if not outputs.isfinite().all():
        raise ModelFailed(
            f"The model's output is not finite for record {example.record.row}, whole or with parts changed. "
            "Check the weights for NaN, or try the other --hide.",
            NOT_FINITE,
        )
    return outputs


def _permitted(scores: Tensor) -> np.ndarray | None:
    """A causal mask or a window depends only on the distance. Any other mask is the attention's own choice."""
    masked = (scores < _MASKED_SCORE).all(0).cpu().numpy()
    structural = masked.any() and np.array_equal(masked[1:, 1:], masked[:-1, :-1]) and not masked[0, 0]
    return ~masked if structural else None
