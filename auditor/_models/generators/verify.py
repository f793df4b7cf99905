"""From a generator and its tokenizer to a `Model`. Each shortcut is kept only if it gives the plain model's answer."""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from auditor._config.settings import Settings, flag
from auditor._core.example import Example
from auditor._core.hooks import Site
from auditor._core.model import Model, Provenance, Traits
from auditor._hooks.hooked_module import IDS, as_failure
from auditor._models.data_shape import DataShape, NeedsSources
from auditor._models.discovery.self_checks import holds
from auditor._models.generators.model import Generator
from auditor._models.generators.prefixes import Prefixes
from auditor._models.generators.prompt import Prompter
from auditor._models.generators.running import Causal, EncoderDecoder, Running
from auditor._models.huggingface.files import quiet
from auditor._models.inputs.sources import Sources
from auditor._models.loaded import LoadedModel
from auditor._models.targets.generation import Generation
from auditor._models.torch_model import frozen, on_device
from auditor._util.causes import Cause
from auditor._util.errors import AuditError

LONGEST_ANSWER = 128  # tokens
_TOLERANCE = 1e-3  # of a token's log-probability. A wrong position or mask moves it by far more
_SHORT, _ANSWER = 96, 6  # tokens, in a trial
_NOT_FOR_GENERATORS = ("labels", "label_field", "top", "stride", "samples", "heads")
_NO_ATTENTION = Cause("no-attention", "no attention from the answer to the prompt was found", "auditor")
_NO_GRADIENTS = Cause("no-gradients", "no gradient reaches the prompt's embeddings")


def require_sources(name: str, settings: Settings, shape: DataShape) -> None:
    """Before any weights are read."""
    if not shape.is_sourced:
        raise NeedsSources(f"{name} generates text. Give it a question, and then its context.")
    unused = [flag(option) for option in _NOT_FOR_GENERATORS if getattr(settings, option) not in (None, False)]
    unused += ["--hide mask"] * (settings.hide == "mask") + ["--explain"] * (settings.explain in ("second", "both"))
    if unused:
        raise AuditError(f"{unused[0]} is not for a model that generates text. Leave it out.")


def loaded_generator(
    net: Any, tokenizer: Any, provenance: Provenance, settings: Settings, borrowed: bool = False
) -> LoadedModel:
    prompter, is_causal = Prompter.of(settings.prompt, tokenizer), not net.config.is_encoder_decoder
    stated = getattr(net.config.get_text_config(), "max_position_embeddings", None)
    positions = stated if isinstance(stated, int) and stated > 0 else None
    longest = settings.max_new_tokens or min(LONGEST_ANSWER, (positions or 4 * LONGEST_ANSWER) // 4)
    if longest >= (positions or longest + 1):
        raise AuditError(f"The model takes {positions:,} tokens in all. Lower --max-new-tokens.")
    kind = Sources(tokenizer, prompter, settings.units or "sentence", positions, is_causal, longest)
    own = f"that of {settings.prompt}" if settings.prompt else "the auditor's own (give yours with --prompt)"
    provenance.notes.append(f"The prompt is {own}{', inside the chat template' * prompter.chats}.")
    provenance.facts["prompt_sha256"] = prompter.sha256
    if not prompter.asks:
        provenance.warnings.append(f"The prompt {settings.prompt} omits the question.")
    return LoadedModel(kind, provenance, partial(_verified, net, kind, provenance, borrowed))


def _verified(
    net: Any, kind: Sources, provenance: Provenance, borrowed: bool, examples: Sequence[Example], device: torch.device
) -> Model:
    net = on_device(net, device, provenance, borrowed)
    plain: Running = Causal(net) if kind.is_causal else EncoderDecoder(net)
    longest = max((example.inputs[IDS] for example in examples), key=len)
    short = longest if len(longest) <= _SHORT else np.append(longest[: _SHORT // 2], longest[-_SHORT // 2 :])
    short = short[: (kind.positions or _SHORT) - _ANSWER]
    answer = np.resize(examples[0].inputs[IDS][examples[0].content], _ANSWER).tolist()
    with frozen(net), quiet():
        _require_its_own_logits(plain, short, answer)
        running, speedups = _with_shortcuts(
            plain, short, longest[: (kind.positions or len(longest) + _ANSWER) - _ANSWER], answer
        )
        sites, no_gradients = _sites(running, short, answer), not holds(lambda: _has_gradients(running, short, answer))
    if kind.positions is None and len(longest) > kind.tokenizer.model_max_length:
        provenance.warnings.append(
            f"Some prompts are longer than the {kind.tokenizer.model_max_length:,} tokens that the tokenizer states. "
            "They were read whole; if you serve them cut, give --max-length."
        )
    provenance.facts["attention"] = "from the statement to the sources, as a mean over all layers and heads"
    traits = Traits(
        Generation(),
        kind,
        sites,
        no_attention=None if sites else _NO_ATTENTION,
        no_editing=None if sites else _NO_ATTENTION,
        no_gradients=_NO_GRADIENTS if no_gradients else None,
        max_rows=1,
        resumes=running.prefixes is not None,
        speedups=speedups,
    )
    return Generator(traits, running, kind)


def _require_its_own_logits(plain: Running, prompt: np.ndarray, answer: list[int]) -> None:
    """Given labels, a model prepares its decoder's inputs itself."""
    ids, labels = (plain.batch([*prompt, *answer]), [-100] * len(prompt) + answer)
    if not isinstance(plain, Causal):
        ids, labels = plain.batch(prompt), answer
    try:
        ours, again = (plain.log_probabilities(prompt, answer) for _ in range(2))
        theirs = plain.net(input_ids=ids, attention_mask=torch.ones_like(ids), labels=plain.batch(labels)).logits[0]
    except Exception as error:
        raise as_failure(error, "a first prompt", "Check that the tokenizer is the model's own.") from error
    theirs = theirs[-len(answer) - 1 : -1] if isinstance(plain, Causal) else theirs
    expected = theirs.log_softmax(-1).gather(1, plain.batch(answer).T)[:, 0].cpu().double().clamp(min=ours.min())
    if not ours.isfinite().all():
        raise AuditError("The model's output is not finite. Check its weights for NaN, or use another checkpoint.")
    if not (_agree(ours, again) and _agree(ours, expected)):
        raise AuditError(
            "The model's log-probabilities differ between two runs, or depend on later tokens, so no answer can be "
            "scored. Name a causal or an encoder-decoder model with nothing random in it."
        )


def _with_shortcuts(
    plain: Running, short: np.ndarray, longest: np.ndarray, answer: list[int]
) -> tuple[Running, tuple[str, ...]]:
    if not isinstance(plain, Causal):
        return replace(plain, prefixes=Prefixes()), ("reused-encoder",)

    def agrees(faster: Running, slower: Running, prompt: np.ndarray) -> bool:
        rows = [prompt, np.delete(prompt, [len(prompt) // 2, len(prompt) * 2 // 3]), np.delete(prompt, 1), prompt]
        return all(
            _agree(faster.log_probabilities(row, answer, reuse=True), slower.log_probabilities(row, answer))
            for row in rows
        )

    running, config = plain, plain.net.config.get_text_config()
    base = plain.net.get_base_model() if hasattr(plain.net, "get_base_model") else plain.net
    trimmed = replace(plain, last_logits_only=True)
    arguments = inspect.signature(base.forward).parameters
    if "logits_to_keep" in arguments and holds(lambda: agrees(trimmed, plain, short)):
        running = trimmed
    # Some rotations change with the whole length, and a window shows only past its width.
    rotation = str(getattr(config, "rope_parameters", None))
    trial = longest if (getattr(config, "sliding_window", None) or len(longest)) < len(longest) else short
    cached = replace(
        running, prefixes=Prefixes(), takes_cache_as="cache" if "cache" in arguments else "past_key_values"
    )
    is_steady = "dynamic" not in rotation and "longrope" not in rotation
    if is_steady and holds(lambda: _fills_its_cache(cached, short, answer) and agrees(cached, running, trial)):
        running = replace(cached, prefixes=Prefixes())
    kept = {"answer-logits-only": running.last_logits_only, "shared-prefixes": running.prefixes}
    return running, tuple(name for name, is_kept in kept.items() if is_kept)


def _fills_its_cache(cached: Causal, prompt: np.ndarray, answer: list[int]) -> bool:
    """One that ignores it would read only a row's end, and on a trial that may happen to change nothing."""
    assert cached.prefixes is not None
    cached.log_probabilities(prompt, answer, reuse=True)
    _, layers = cached.prefixes.longest(prompt)
    return bool(layers) and all(keys.shape[2] == len(prompt) + len(answer) - 1 for keys, _ in layers)


def _sites(running: Running, prompt: np.ndarray, answer: list[int]) -> tuple[Site, ...]:
    """Watching the weights must change nothing, and replacing them something."""
    heads: list[int] = []

    def watch(weights: Tensor) -> Tensor:
        heads.append(weights.shape[1])
        return weights

    def is_found() -> bool:
        plain, watched = (running.log_probabilities(prompt, answer, on_weights=each) for each in (None, watch))
        edited = running.log_probabilities(prompt, answer, on_weights=torch.zeros_like)
        return _agree(plain, watched) and not torch.equal(watched, edited)

    found = heads if holds(is_found) else []
    return tuple(
        Site(f"layer {number}", False, count, outside=True, cross=True) for number, count in enumerate(found, 1)
    )


def _has_gradients(running: Running, prompt: np.ndarray, answer: list[int]) -> bool:
    leaves: list[Tensor] = []

    def leaf(embedded: Tensor) -> Tensor:
        leaves.append(embedded.detach().requires_grad_())
        return leaves[0]

    with torch.enable_grad(), running.embedding(leaf):
        (slopes,) = torch.autograd.grad(running.log_probabilities(prompt, answer).sum(), leaves)
    return bool(slopes.isfinite().all() and slopes.any())


def _agree(one: Tensor, other: Tensor) -> bool:
    return bool(torch.allclose(one, other, rtol=1e-5, atol=_TOLERANCE))
