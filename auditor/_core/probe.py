"""How methods and checks use a model. It pools rows, drops repeats and counts the work."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from time import perf_counter
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from auditor._core.attention import Attention
from auditor._core.batching import Batcher, length_of
from auditor._core.example import NOISE, Example, ModelInputs
from auditor._core.hooks import Hooks, Reader
from auditor._core.model import Model
from auditor._core.outputs import Effect, finite, is_score, mean_of_samples
from auditor._core.precision import with_gradients
from auditor._core.scored_rows import ScoredRows
from auditor._core.target import AllOutputs, Target
from auditor._data import Record
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed, isolating
from auditor._util.seeds import generator

T = TypeVar("T")
# Takes the rows' numbers, a site's number and its weights; returns the weights to use.
RowEdit = Callable[[slice, int, Tensor], Tensor]

TOO_LONG = Cause("too-long", "it is too long to audit whole", "auditor")


@dataclass
class Usage:
    """Work done by the model. A backward pass counts its tokens a second time."""

    passes: int = 0
    rows: int = 0
    tokens: float = 0
    model_seconds: float = 0
    rough_tokens: float = 0  # of those, in a lower precision
    rough_seconds: float = 0


class Probe:
    """A plug-in knows it as `model`. docs/plugins.md lists what is public."""

    def __init__(self, model: Model, seed: int, limit: int | None, batch_tokens: int | None = None) -> None:
        self.model, self.traits, self.seed, self.limit = model, model.traits, seed, limit
        self.batcher = Batcher(batch_tokens or self.traits.batch_tokens, self.traits.max_rows)
        self.score_spread = 1.0
        self.second_hiding = next(iter(list(self.traits.kind.hidings)[1:]), None)  # confirms what the first finds
        self.frequencies: Counter[str] = Counter()  # of each unit's text in the data, in lower case
        self.usage = Usage()
        self.on_work: Callable[[float], None] = lambda tokens: None
        self.reader: Reader | None = None  # watches the predictions, so that `read` needs no pass of its own
        self.rough: Probe | None = None  # for rows that only feed an estimate, if a lower precision will do
        self._whole: dict[Hashable, np.ndarray] = {}  # each example's [samples, classes] logits, unedited
        self._memo: dict[Hashable, Any] = {}
        self._rows = ScoredRows()
        self._draw, self._samples = 0, self.traits.samples

    def resampled(self, model: Model, draw: int, samples: int) -> "Probe":
        """For a stochastic model, under another draw of its noise. Its work is counted here."""
        if model is self.model and (draw, samples) == (self._draw, self._samples):
            return self
        other = Probe(model, self.seed, self.limit, self.batcher.tokens if model is self.model else None)
        other.usage, other.on_work = self.usage, lambda tokens: self.on_work(tokens)
        other.frequencies = self.frequencies
        other._draw, other._samples = draw, samples
        return other

    def roughly_with(self, model: Model) -> "Probe":
        """For the same examples, with the model in a lower precision. Its work is counted here."""
        other = self.resampled(model, self._draw, self._samples)
        other.traits = replace(model.traits, kind=self.traits.kind)
        other.batcher, other.score_spread, other._whole = self.batcher, self.score_spread, self._whole
        return other

    def rng(self, example: Example, purpose: str = "") -> np.random.Generator:
        return generator(self.seed, example.record.key, purpose)

    def remembered(self, example: Example, name: Hashable, compute: Callable[[], T]) -> T:
        return self.all_remembered([example], name, lambda _: [compute()])[0]

    def all_remembered(
        self, examples: Sequence[Example], name: Hashable, compute: Callable[[Sequence[Example]], Sequence[T]]
    ) -> list[T]:
        keys = [(example.record.key, example.target, name) for example in examples]
        if new := {key: example for key, example in zip(keys, examples, strict=True) if key not in self._memo}:
            self._memo.update(zip(new, compute(list(new.values())), strict=True))
        return [self._memo[key] for key in keys]

    def pooled(
        self, examples: Sequence[Example], run: Callable[[Sequence[int]], Iterable[T]], rows_each: int = 1
    ) -> list[T]:
        """Calls `run` with the places of as many of the examples as can share a pass. One may occur several times."""
        rows = {place: example.inputs for place, example in enumerate(examples)}
        found = self.batcher.pooled(rows, run, self.traits.pads, rows_each)
        return [found[place] for place in rows]

    def forget(self, keep_rows: bool = False) -> None:
        """Called between groups of examples, so that memory does not grow with the sample."""
        self._memo.clear()
        self._rows.forget(keep_rows)
        if self.rough:
            self.rough.forget()

    # The whole example

    def predict(self, examples: Sequence[Example]) -> list[Example | Cause | ModelFailed]:
        """Each example with its prediction for a target, or why it has none."""
        fitting = [self._with_noise(example) for example in examples if self._fits(example)]
        found = iter(isolating(fitting, self._predicted))
        return [next(found) if self._fits(example) else TOO_LONG for example in examples]

    def adopt(self, examples: Sequence[Example]) -> list[Example]:
        """Gives the examples this probe's noise, and runs them whole. They keep the targets that they have."""
        examples = [self._with_noise(example) for example in examples]
        for example, logits in zip(examples, self._scored(examples, [[each.inputs] for each in examples]), strict=True):
            self._whole[example.key] = logits[0].numpy()
        return examples

    def each_sample(self, example: Example) -> Tensor:
        """`[samples, classes]` logits for the whole example."""
        return torch.from_numpy(self._whole[example.key]) / self.score_spread

    def reference(self, example: Example) -> Tensor:
        """The logits for the whole example."""
        return self._averaged(torch.from_numpy(self._whole[example.key])[None])[0]

    def probability(self, example: Example) -> float | None:
        return example.target.probability(self.reference(example))

    def margin(self, example: Example) -> float | None:
        """The prediction's log-odds past the point where it would change."""
        logits = example.target.from_boundary(self.reference(example))
        return None if is_score(logits) else float(example.target.value(logits))

    def set_score_spread(self, examples: Sequence[Example]) -> None:
        """A score has no log-odds, so its changes are measured against how much it varies over these."""
        if self.traits.task.is_score:
            scores = np.array([self._whole[example.key].mean() for example in examples])
            # Never so small that rounding would pass for a reaction.
            self.score_spread = max(float(scores.std()), 1e-5 * float(np.abs(scores).max())) or 1.0

    def effect(self, example: Example, logits: Tensor) -> Effect:
        return example.target.effect(finite(logits.detach(), example.record.row), self.reference(example))

    # Variants of it

    def hide(self, examples: Sequence[Example], keeps: Sequence[np.ndarray], hiding: str | None = None) -> list[Effect]:
        """`keeps` has, for each example, `[rows, units]` flags of the units that stay."""
        pairs = zip(examples, self._hidden(examples, keeps, hiding), strict=True)
        return [self.effect(example, self._averaged(logits)) for example, logits in pairs]

    def effects(self, examples: Sequence[Example], variants: Sequence[Sequence[ModelInputs]]) -> list[Effect]:
        pairs = zip(examples, self._scored(examples, variants), strict=True)
        return [self.effect(example, self._averaged(logits)) for example, logits in pairs]

    def targets(
        self, examples: Sequence[Example], keeps: Sequence[np.ndarray], hiding: str | None = None
    ) -> list[np.ndarray]:
        """As `hide`, but gives the explained number itself."""
        pairs = zip(examples, self._hidden(examples, keeps, hiding), strict=True)
        return [example.target.value(self._averaged(logits)).numpy() for example, logits in pairs]

    def outputs(self, examples: Sequence[Example], keeps: Sequence[np.ndarray]) -> list[np.ndarray]:
        """As `hide`, but gives all the model's numbers."""
        whole = [replace(example, target=AllOutputs()) for example in examples]
        return [self._averaged(logits).numpy() for logits in self._hidden(whole, keeps, None)]

    def target(self, example: Example, keep: np.ndarray, hiding: str | None = None) -> np.ndarray:
        return self.targets([example], [keep], hiding)[0]

    def target_on(self, example: Example, records: Sequence[Record]) -> np.ndarray:
        """The explained number for edited copies of the example's record."""
        if self.traits.task.per_position:
            raise AuditError(
                "The target stands at a place in the input, so an edited record lacks it. Hide units instead."
            )
        edited = [self.traits.kind.read(record, self.limit) for record in records]
        noise = {NOISE: example.inputs[NOISE]} if NOISE in example.inputs else {}
        (logits,) = self._scored([example], [[each.inputs | noise for each in edited]])
        return example.target.value(self._averaged(logits)).numpy()

    def all_outputs(self, examples: Sequence[Example]) -> list[Tensor]:
        """The model's `[samples, numbers]` for each one's inputs, under its record's noise. None needs a target."""
        whole = [replace(self._with_noise(example), target=AllOutputs()) for example in examples]
        return [outputs[0] for outputs in self._scored(whole, [[each.inputs] for each in whole])]

    def shifts_by_sample(self, example: Example, keep: np.ndarray) -> np.ndarray:
        """`[samples, rows]`: what hiding does to the explained number in each sample."""
        (logits,), value = self._hidden([example], [keep], None), example.target.value
        return (value(logits / self.score_spread) - value(self.each_sample(example))).numpy().T

    # The inside of the model

    @property
    def module(self) -> nn.Module:
        return self.model.module

    def inputs(self, example: Example) -> dict[str, Tensor]:
        device = next(self.module.parameters(), torch.empty(0)).device
        return {name: torch.tensor(values, device=device)[None] for name, values in example.inputs.items()}

    def embeddings(self, example: Example, masked: bool = False) -> tuple[Tensor, ...]:
        with torch.no_grad():
            return self.model.embeddings(self.traits.kind.baseline(example) if masked else example.inputs)

    def target_at(self, example: Example, embeddings: Sequence[Tensor]) -> Tensor:
        """The explained number with the embeddings replaced, one row for each of theirs. Differentiable."""

        def run(part: slice) -> Tensor:
            return self.run(example, part.stop - part.start, Hooks(lambda number, _: embeddings[number][part]))

        return example.target.value(torch.cat(self.batcher.in_batches(len(embeddings[0]), example.length, run)))

    def target_from(self, example: Example, **inputs: Tensor) -> Tensor:
        """The same with some of the module's own inputs replaced, in one plain pass that hooks on it can watch."""
        arrays = [values.detach().cpu().numpy() for values in inputs.values()]
        rows = [example.inputs | dict(zip(inputs, row, strict=True)) for row in zip(*arrays, strict=True)]
        if not inputs.keys() <= example.inputs.keys() or len(rows) > (self.traits.max_rows or len(rows)):
            most = f", in batches of at most {self.traits.max_rows}" if self.traits.max_rows else ""
            raise AuditError(f"target_from takes {', '.join(example.inputs)} for this model{most}.")
        logits = self._forward(rows, [example.target] * len(rows), Hooks(as_written=True))
        return example.target.value(self._averaged(logits))

    def attention(self, example: Example) -> list[Attention]:
        return self.attentions([example])[0]

    def attentions(self, examples: Sequence[Example]) -> list[list[Attention]]:
        def read(part: Sequence[Example]) -> list[list[Attention]]:
            found: list[list[Attention]] = [[] for _ in part]

            def keep(site: int, weights: Tensor, scores: Tensor) -> Tensor:
                for row, (own, example) in enumerate(zip(found, part, strict=True)):
                    own.append(Attention.of(example, self.traits.sites[site], weights[row], scores[row]))
                return weights

            self.targets_under(part, Hooks(attention=keep, sites=range(len(self.traits.sites))))
            return found

        return self.all_remembered(examples, "attention", partial(self.in_passes, run=read))

    def in_passes(self, examples: Sequence[Example], run: Callable[[Sequence[Example]], Iterable[T]]) -> list[T]:
        return self.pooled(examples, lambda places: run([examples[place] for place in places]))

    def targets_under(self, examples: Sequence[Example], hooks: Hooks) -> Tensor:
        """Each one's explained number, from one pass. Differentiable."""
        logits = self._averaged(self._forward([each.inputs for each in examples], [e.target for e in examples], hooks))
        runs = [list(run) for _, run in groupby(examples)]
        parts = logits.split([len(run) for run in runs])
        return torch.cat([run[0].target.value(part) for run, part in zip(runs, parts, strict=True)])

    @torch.no_grad()
    def read(self, examples: Sequence[Example], reader: Reader) -> list[Any]:
        """What the reader sees of each whole example."""
        keys = [(reader, _content_key(example.inputs)) for example in examples]
        new = {key: example.inputs for key, example in zip(keys, examples, strict=True) if key not in self._memo}

        def run(part: Sequence[Any]) -> Sequence[Any]:
            hooks, seen = reader(self.traits.sites)
            self._forward([new[key] for key in part], [Target()] * len(part), hooks)
            return seen()

        self._memo.update(self.batcher.pooled(new, run))
        return [self._memo[key] for key in keys]

    def with_attention(self, example: Example, rows: int, sites: Collection[int], edit: RowEdit) -> Tensor:
        """Logits for `rows` copies of the example, each with its own attention. Differentiable in the edit."""
        prefix = self.remembered(example, ("prefix", min(sites)), partial(self._prefix, example, min(sites)))

        def run(part: slice) -> Tensor:
            on_part = Hooks(attention=lambda site, weights, _: edit(part, site, weights), sites=sites, prefix=prefix)
            return self.run(example, part.stop - part.start, on_part)

        return torch.cat(self.batcher.in_batches(rows, example.length, run))

    def contributions(self, example: Example, attention: RowEdit | None = None) -> np.ndarray:
        """`[samples, units]`: each unit's term in the explained number, under the real attention or an edit of it."""
        found: list[np.ndarray] = []

        def read(terms: Tensor) -> Tensor:
            found.extend(map(example.per_unit, terms[0]))
            return terms

        hooks = Hooks(contributions=read)
        if attention:
            hooks = replace(hooks, attention=lambda site, weights, _: attention(slice(0, 1), site, weights), sites=[0])
        self.run(example, 1, hooks)
        return np.array(found) * (1 if example.target.index else -1)

    def run(self, example: Example, rows: int, hooks: Hooks) -> Tensor:
        """One forward pass over copies of the example."""
        return self._averaged(self._forward([example.inputs] * rows, [example.target] * rows, hooks))

    @contextmanager
    def gradients(self) -> Iterator[None]:
        """Encloses forward and backward passes."""
        before, began = self.usage.model_seconds, perf_counter()
        with with_gradients():
            yield
        self.usage.model_seconds = before + perf_counter() - began

    def _with_noise(self, example: Example) -> Example:
        if not self._samples:
            return example
        noise = np.array([self.rng(example, f"noise {self._draw}").integers(2**62), self._samples])
        return replace(example, inputs=example.inputs | {NOISE: noise})

    def _fits(self, example: Example) -> bool:
        return example.length <= (self.traits.longest or example.length) and not (example.truncated and not self.limit)

    def _predicted(self, examples: Sequence[Example]) -> list[Example | Cause]:
        by_key = [
            {("prediction", each.record.key, _content_key(each.inputs)): each for each in (example, *example.windows)}
            for example in examples
        ]
        new = {key: window for windows in by_key for key, window in windows.items() if key not in self._memo}

        def run(part: Sequence[Any]) -> list[tuple[Target, Tensor] | Cause]:
            batch, began = [new[key] for key in part], perf_counter()
            hooks, seen = self.reader(self.traits.sites) if self.reader else (Hooks(), tuple)
            found = self.model.predict(batch, [self.rng(example, "target") for example in batch], hooks)
            self._memo.update({(self.reader, key[2]): own for key, own in zip(part, seen(), strict=False)})
            self._count(len(batch), sum(each.length for each in batch), began)
            return found

        def served(windows: dict[Any, Example]) -> Example | Cause:
            keys = [key for key in windows if not isinstance(self._memo[key], Cause)]
            if not keys:
                return self._memo[next(iter(windows))]
            if isinstance(best := self.traits.task.among([self._memo[key][0] for key in keys]), Cause):
                return best
            target, logits = self._memo[key := keys[best]]
            example = replace(windows[key], target=target, windows=())
            self._whole[example.key] = self._rows[key[2], target.reads] = logits.numpy()
            return example

        rows: dict[Any, ModelInputs] = {key: window.inputs for key, window in new.items()}
        self._memo.update(self.batcher.pooled(rows, run, self.traits.pads and not self.reader))
        return [served(windows) for windows in by_key]

    def _hidden(self, examples: Sequence[Example], keeps: Sequence[np.ndarray], hiding: str | None) -> list[Tensor]:
        kind, hiding = self.traits.kind, hiding or self.traits.hide
        if hiding not in kind.hidings:
            raise AuditError(f"This model does not allow the hiding '{hiding}'. Use {' or '.join(kind.hidings)}.")
        pairs = zip(examples, keeps, strict=True)
        return self._scored(
            examples, [[kind.hidden(each, row, hiding) for row in _flags(each, keep)] for each, keep in pairs]
        )

    @torch.no_grad()
    def _scored(self, examples: Sequence[Example], variants: Sequence[Sequence[ModelInputs]]) -> list[Tensor]:
        """For each example, the `[variants, samples, classes]` logits of its target."""
        new: dict[Hashable, ModelInputs] = {}
        targets: dict[Hashable, Target] = {}
        keys = []
        for example, rows in zip(examples, variants, strict=True):
            keys.append([(_content_key(inputs), example.target.reads) for inputs in rows])
            for key, inputs in zip(keys[-1], rows, strict=True):
                if key not in self._rows:
                    new[key], targets[key] = inputs, example.target

        def run(part: Sequence[Hashable]) -> np.ndarray:
            return self._forward([new[key] for key in part], [targets[key] for key in part]).numpy()

        self._rows.update(self.batcher.pooled(new, run, self.traits.pads))
        stacked = (torch.from_numpy(np.stack([self._rows[key] for key in own])) for own in keys)
        return [finite(logits, example.record.row) for logits, example in zip(stacked, examples, strict=True)]

    def _forward(self, rows: Sequence[ModelInputs], targets: Sequence[Target], hooks: Hooks | None = None) -> Tensor:
        began = perf_counter()
        logits = self.model.score(rows, targets, hooks)
        tokens = len(rows) if hooks and hooks.prefix and self.traits.resumes else sum(map(length_of, rows))
        self._count(len(rows), tokens * (2 if torch.is_grad_enabled() else 1), began)
        return logits

    def _prefix(self, example: Example, site: int) -> Any:
        for key in [key for key in self._memo if isinstance(key, tuple) and key[-1] == ("prefix", site)]:
            del self._memo[key]  # large, and examples are edited one after another
        began = perf_counter()
        with torch.no_grad():
            prefix = self.model.prefix(example.inputs, site)
        if prefix is not None:
            self._count(1, example.length, began)
        return prefix

    def _count(self, rows: int, tokens: int, began: float) -> None:
        """Padding is not counted."""
        copies, seconds = self._samples if self.traits.samples_are_rows else 1, perf_counter() - began
        self.usage.model_seconds += seconds
        self.usage.passes += 1
        self.usage.rows += copies * rows
        self.usage.tokens += copies * tokens
        if self.traits.precision != "float32":
            self.usage.rough_tokens += copies * tokens
            self.usage.rough_seconds += seconds
        self.on_work(copies * tokens)

    def _averaged(self, logits: Tensor) -> Tensor:
        return (mean_of_samples(logits) if self._samples else logits[:, 0]) / self.score_spread


def _flags(example: Example, keep: np.ndarray) -> np.ndarray:
    flags = np.atleast_2d(np.asarray(keep))
    is_flags = flags.dtype == bool or np.isin(flags, (0, 1)).all()
    if flags.shape[1:] != (len(example.units),) or not len(flags) or not is_flags:
        raise AuditError(
            f"`keep` takes rows of {len(example.units)} flags, one for each unit, "
            f"not {flags.dtype} of shape {flags.shape}."
        )
    return flags.astype(bool, copy=False)


def _content_key(inputs: ModelInputs) -> bytes:
    hasher = hashlib.blake2b(digest_size=16)
    for name, values in inputs.items():
        hasher.update(f"{name}{values.shape}".encode() + values.tobytes())
    return hasher.digest()
