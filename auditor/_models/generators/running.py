"""Runs a generator on a prompt and a given answer, and gives the log-probability of each of the answer's tokens."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.checkpoint import checkpoint
from transformers import DynamicCache, GradientCheckpointingLayer

from auditor._core.outputs import SWITCHED_OFF
from auditor._models.generators.prefixes import Prefixes

# Takes one layer's `[1, heads, the answer's tokens, the prompt's]`, and returns the weights to go on with.
OnWeights = Callable[[Tensor], Tensor]
_RECOMPUTED_FROM = 384  # tokens; past this, a backward pass redoes each layer in place of keeping its states
_SOFTMAXES = (torch.softmax, torch.nn.functional.softmax, Tensor.softmax)


@dataclass
class Running(ABC):
    net: Any
    prefixes: Prefixes | None = None

    @abstractmethod
    def logits(self, prompt: np.ndarray, answer: Sequence[int], reuse: bool, on_weights: OnWeights | None) -> Tensor:
        """`[the answer's tokens, vocabulary]`."""

    def log_probabilities(
        self, prompt: np.ndarray, answer: Sequence[int], reuse: bool = False, on_weights: OnWeights | None = None
    ) -> Tensor:
        is_long = torch.is_grad_enabled() and len(prompt) > _RECOMPUTED_FROM and not on_weights
        with _recomputing(self.net) if is_long else nullcontext():
            logits = self.logits(prompt, answer, reuse and not torch.is_grad_enabled(), on_weights)
        chosen = logits.gather(1, self.batch(answer).T)[:, 0] - logits.logsumexp(1)
        return chosen.cpu().double().clamp(min=-SWITCHED_OFF)

    def batch(self, ids: Sequence[int] | np.ndarray) -> Tensor:
        return torch.tensor(np.array([ids], np.int64), device=self.net.device)

    @property
    def table(self) -> torch.nn.Module:
        """That embeds the prompt."""
        return self.net.get_input_embeddings()

    @contextmanager
    def embedding(self, replace: Callable[[Tensor], Tensor]) -> Iterator[None]:
        """A decoder may share the table, and comes second."""
        calls = iter([replace])
        with self.table.register_forward_hook(lambda _, __, embedded: next(calls, lambda same: same)(embedded)):
            yield

    def watching(
        self, keys: int, queries: int, prompt: int, on_weights: OnWeights | None
    ) -> AbstractContextManager[Any]:
        stack = ExitStack()
        if on_weights:
            stack.enter_context(_eager(self.net))
            stack.enter_context(_Weights(keys, queries, prompt, on_weights))
        return stack


@dataclass
class Causal(Running):
    last_logits_only: bool = False
    takes_cache_as: str = ""  # transformers has renamed the argument

    def logits(self, prompt: np.ndarray, answer: Sequence[int], reuse: bool, on_weights: OnWeights | None) -> Tensor:
        ids = np.append(prompt, answer[:-1]).astype(np.int64)
        if self.prefixes is None or torch.is_grad_enabled():
            with self.watching(len(ids), len(answer), len(prompt), on_weights):
                return self._run(ids, 0, len(answer), use_cache=False)
        done, layers = self.prefixes.longest(prompt[:-1]) if reuse else (0, [])
        cache = DynamicCache()
        for number, (keys, values) in enumerate(layers):
            cache.update(keys[:, :, :done], values[:, :, :done], number)
        if on_weights and done < len(prompt) - 1:  # only the answer's weights are wanted, and they take far less room
            self._run(prompt[:-1], done, 1, **{self.takes_cache_as: cache}, use_cache=True)
            done = len(prompt) - 1
        with self.watching(len(ids), len(answer), len(prompt), on_weights):
            logits = self._run(ids, done, len(answer), **{self.takes_cache_as: cache}, use_cache=True)
        if reuse:
            self.prefixes.keep(prompt[:-1], [(layer.keys, layer.values) for layer in cache.layers])
        return logits

    def _run(self, ids: np.ndarray, done: int, last: int, **more: Any) -> Tensor:
        more |= {"logits_to_keep": last} if self.last_logits_only else {}
        mask = torch.ones_like(self.batch(ids))
        return self.net(input_ids=self.batch(ids[done:]), attention_mask=mask, **more).logits[0, -last:]


class EncoderDecoder(Running):
    @property
    def table(self) -> torch.nn.Module:
        return self.net.get_encoder().get_input_embeddings()

    @property
    def start(self) -> int:
        stated = (
            getattr(each, "decoder_start_token_id", None) for each in (self.net.config, self.net.generation_config)
        )
        return next((each for each in stated if each is not None), self.net.config.pad_token_id)

    def logits(self, prompt: np.ndarray, answer: Sequence[int], reuse: bool, on_weights: OnWeights | None) -> Tensor:
        # The decoder's own attention is told from that on the prompt by its number of keys.
        fed = [self.start, *(answer if len(answer) == len(prompt) else answer[:-1])]
        ids = self.batch(prompt)
        inputs = {"attention_mask": torch.ones_like(ids), "decoder_input_ids": self.batch(fed), "use_cache": False}
        if not on_weights:
            return self.net(input_ids=ids, **inputs).logits[0, : len(answer)]
        done, states = self.prefixes.longest(prompt, whole=True) if self.prefixes and reuse else (0, [])
        if not done:
            states = [(self.net.get_encoder()(input_ids=ids, attention_mask=inputs["attention_mask"])[0],)]
        if self.prefixes and reuse:
            self.prefixes.keep(prompt, states)
        with self.watching(len(prompt), len(fed), len(prompt), on_weights):
            return self.net(encoder_outputs=states[0], **inputs).logits[0, : len(answer)]


class _Weights(TorchFunctionMode):
    def __init__(self, keys: int, queries: int, prompt: int, on_weights: OnWeights) -> None:
        super().__init__()
        self._keys, self._queries, self._prompt, self._on_weights = keys, queries, prompt, on_weights

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func not in _SOFTMAXES or result.ndim not in (3, 4) or result.shape[-1] != self._keys:
            return result
        weights = result.reshape(1, -1, *result.shape[-2:])
        if weights.shape[2] < self._queries:
            return result
        edited, own = weights.clone(), (..., slice(-self._queries, None), slice(self._prompt))
        edited[own] = self._on_weights(weights[own])
        return edited.reshape(result.shape)


@contextmanager
def _eager(net: Any) -> Iterator[None]:
    """A fused attention never shows its weights. Parts of a model may each hold a copy of its config."""
    configs = {id(part.config): part.config for part in net.modules() if hasattr(part, "config")}.values()
    before = [(each, each._attn_implementation) for each in configs if hasattr(each, "_attn_implementation")]
    try:
        for config, _ in before:
            config._attn_implementation = "eager"
        yield
    finally:
        for config, implementation in before:
            config._attn_implementation = implementation


@contextmanager
def _recomputing(net: Any) -> Iterator[None]:
    """transformers' own checkpointing works only in training mode, which would turn dropout on."""
    layers = [each for each in net.modules() if isinstance(each, GradientCheckpointingLayer)]
    layers = [each for each in layers if "forward" not in vars(each)]
    for layer in layers:
        layer.forward = partial(checkpoint, layer.forward, use_reentrant=False)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward
