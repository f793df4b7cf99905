"""`auditor.wrap`: a user's own module, with what it takes to call it."""

import hashlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn

from auditor._config.class_names import class_names
from auditor._config.settings import TASKS
from auditor._core.input_kind import LONGEST
from auditor._core.model import Provenance
from auditor._hooks.hooked_module import IDS, MASK, Batch
from auditor._models.huggingface.limits import length_limit
from auditor._models.inputs.alignment import located
from auditor._models.inputs.columns import COLUMNS, unpacked
from auditor._models.inputs.encoders import PAIR_IDS, Encoder, TwoTextEncoder, WordEncoder
from auditor._models.inputs.padding import Padding, pad_id_of
from auditor._models.inputs.subwords import SubwordEncoder
from auditor._models.loaded import TextModule
from auditor._util.errors import AuditError, unknown_name

Vocab = Callable[[str], int] | Mapping[str, int]
_OUTPUTS = ("logits", "probabilities")
_LENGTHS = ("lengths", "length", "lens", "seq_lengths", "seq_lens", "text_lengths", "input_lengths")
_TOKENIZER_INPUTS = ("attention_mask", "token_type_ids")
_UNKNOWN_WORDS = ("<unk>", "[UNK]", "<UNK>", "UNK", "<oov>", "<OOV>")
_PAD_WORDS = ("<pad>", "[PAD]", "<PAD>", "PAD")


@dataclass(frozen=True)
class Wrapped:
    """What `wrap` returns: pass it to `audit`, or return it from a loader."""

    module: nn.Module
    call: Callable[[nn.Module, Batch], Any]
    encoder: Encoder
    labels: tuple[str, ...] | None
    task: str | None
    output: str | None
    attention: str | int | None
    padding: Padding | None = None
    sees_padding: bool = False
    columns: tuple[str, ...] = ()

    def loaded(self, name: str | None = None) -> TextModule:
        kind = type(self.module).__name__
        provenance = Provenance(name or kind, kind, {"sha256": None})
        return TextModule(
            self.module,
            self.call,
            self.encoder,
            provenance,
            self.task,
            self.labels,
            self.output,
            self.attention,
            padding=self.padding,
            sees_padding=self.sees_padding,
            borrowed=name is None,
            wrapped=True,
            columns=self.columns,
        )


def wrap(
    net: nn.Module,
    tokenizer: Any,
    vocab: Vocab | None = None,
    labels: Sequence[str] | None = None,
    call: Callable[..., Any] | None = None,
    *,
    pair_vocab: Vocab | None = None,
    attention: str | int | None = None,
    task: str | None = None,
    output: str | None = None,
    pad_to: int | None = None,
    pad_left: bool = False,
    columns: Sequence[str] = (),
) -> Wrapped:
    """Makes an unedited module auditable.

    tokenizer: a function from a text to its tokens, or a Hugging Face tokenizer.
    vocab: a function or a mapping from a token to its id; none with a Hugging Face tokenizer.
    labels: the class names, in the order of the outputs.
    call: `call(net, ids)` returns logits. `ids` is `[rows, length]`, and may be padded, cut or split there. A third
        argument receives the ids of a second text, made with `pair_vocab` if that is given.
    attention: which of several attentions to audit: a submodule's name, or a number from 1.
    task: "classes", "multi-label", "score", "tokens" or "span", where the output does not tell.
    output: "logits" or "probabilities", where the output does not tell.
    pad_to: the length that every input is padded or cut to when you serve the model; 0 if none is padded.
    pad_left: the padding goes before the text.
    columns: other columns of the data, which `call` or `forward` takes by name. They are held fixed.
    """
    if not isinstance(net, nn.Module):
        raise AuditError(f"auditor.wrap takes a torch.nn.Module, not a {type(net).__name__}. Build the model first.")
    net = getattr(net, "_orig_mod", net)  # a compiled module hides its calls
    if isinstance(net, nn.DataParallel | nn.parallel.DistributedDataParallel) and call is None:
        net = net.module
    for kind, value, choices in (("task", task, TASKS), ("output", output, _OUTPUTS)):
        if value is not None and value not in choices:
            raise unknown_name(kind, value, choices)
    if pad_to is not None and (type(pad_to) is not int or not 0 <= pad_to <= LONGEST):
        raise AuditError(f"`pad_to` takes a length of up to {LONGEST:,} tokens, or 0 for no padding.")

    columns = (columns,) if isinstance(columns, str) else tuple(columns)
    _require_parameters(call or net.forward, columns)
    encoder = _encoder(net, tokenizer, vocab)
    if call is None and not columns and isinstance(encoder, SubwordEncoder) and (head := _hugging_face_head(net)):
        from auditor._models.huggingface.heads import call_head, labels_and_task

        own_labels, own_task = labels_and_task(head, labels)
        cut = replace(encoder, limit=min(filter(None, (encoder.limit, pad_to)), default=None))  # it masks its padding
        return Wrapped(net, call_head, cut, own_labels, task or own_task, "logits", attention)
    is_generator = call is None and isinstance(encoder, SubwordEncoder) and getattr(net, "can_generate", bool)()
    if task == "generation" and not is_generator:
        raise AuditError("The task 'generation' takes a Hugging Face model and its tokenizer, with no `call`.")
    task = task or ("generation" if is_generator else None)
    padding = None if pad_to is None else Padding(pad_to, pad_id_of(net, encoder) or 0, pad_left)
    caller, accepted = _caller(net, call, isinstance(encoder, SubwordEncoder), padding if pad_to else None)
    if call is not None and _takes_second_text(call, columns):
        encoder = TwoTextEncoder(encoder, _encoder(net, tokenizer, vocab if pair_vocab is None else pair_vocab))
    elif pair_vocab is not None:
        raise AuditError("`pair_vocab` needs a `call` that takes the second text: call(net, ids, pair_ids).")
    names = None if labels is None else class_names(labels)
    sees_padding = accepted.isdisjoint(["attention_mask", *_LENGTHS])
    return Wrapped(net, caller, encoder, names, task, output, attention, padding, sees_padding, columns)


def _hugging_face_head(net: Any) -> nn.Module | None:
    net = net.get_base_model() if type(net).__module__.startswith("peft.") and hasattr(net, "get_base_model") else net
    heads = ("ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering")
    return net if type(net).__module__.startswith("transformers.") and type(net).__name__.endswith(heads) else None


def _encoder(net: nn.Module, tokenizer: Any, vocab: Vocab | None) -> Encoder:
    if hasattr(tokenizer, "convert_tokens_to_ids"):
        if vocab is not None:
            raise AuditError("A Hugging Face tokenizer has its own vocabulary. Leave `vocab` out.")
        return SubwordEncoder(tokenizer, length_limit(net, tokenizer))
    if not callable(tokenizer) or vocab is None:
        raise AuditError(
            "auditor.wrap needs a Hugging Face tokenizer, or a function such as `tokenizer=str.split` "
            "together with `vocab=`, which gives each word's id."
        )
    if not isinstance(vocab, Mapping):
        lookup = vocab if callable(vocab) else vocab.__getitem__
        stranger = _id_of_strangers(lookup)
        # Only a function that has an id for unknown words can be asked about others.
        pads = () if stranger is None else (int(lookup(word)) for word in _PAD_WORDS)
        pad = next((number for number in pads if number != stranger), None)
        return WordEncoder(located(tokenizer), _checked(lookup), _only(stranger), pad)
    words = dict(vocab)
    # A defaultdict is asked through a copy, so that the user's own does not grow.
    unknown = next((words[word] for word in _UNKNOWN_WORDS if word in words), None)
    if unknown is None and hasattr(vocab, "__missing__") and hasattr(vocab, "copy"):
        unknown = _id_of_strangers(vocab.copy().__getitem__)
    return WordEncoder(
        located(tokenizer),
        _checked(words.__getitem__ if unknown is None else lambda word: words.get(word, unknown)),
        _only(unknown),
        next((words[word] for word in _PAD_WORDS if word in words), None),
        sha256=hashlib.sha256(ascii(sorted(words.items(), key=str)).encode()).hexdigest(),
    )


def _only(unknown: int | None) -> range:
    return range(0) if unknown is None else range(int(unknown), int(unknown) + 1)


def _id_of_strangers(lookup: Callable[[str], int]) -> int | None:
    try:
        first, second = int(lookup("\u2400no such word")), int(lookup("\u2400nor this one"))
    except Exception:  # it has no id for unknown words, which `_checked` reports if one turns up
        return None
    return first if first == second else None


def _checked(lookup: Callable[[str], int]) -> Callable[[str], int]:
    def id_of(word: str) -> int:
        try:
            return int(lookup(word))
        except Exception as error:
            raise AuditError(
                f"`vocab` gives no id for one of its words ({type(error).__name__}). "
                "Pass a function that covers unknown words, such as lambda word: ids.get(word, 1).",
                quote=word,
            ) from None

    return id_of


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return []


def _require_parameters(function: Callable[..., Any], columns: Sequence[str]) -> None:
    parameters = _parameters(function)
    missing = [name for name in columns if name not in {parameter.name for parameter in parameters}]
    if missing and parameters and parameters[-1].kind is not parameters[-1].VAR_KEYWORD:
        raise AuditError(
            f"`columns` names {missing[0]}, and the model takes no argument of that name. "
            "Give auditor.wrap a `call` that does, or call(net, ids, **columns)."
        )


def _takes_second_text(call: Callable[..., Any], columns: Sequence[str]) -> bool:
    positional = [p for p in _parameters(call) if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if len(positional) < 3 or positional[2].name in (*_TOKENIZER_INPUTS, *columns):
        return False
    return positional[2].default is inspect.Parameter.empty or positional[2].name == PAIR_IDS


def _caller(
    net: nn.Module, call: Callable[..., Any] | None, subwords: bool, padding: Padding | None
) -> tuple[Callable[[nn.Module, Batch], Any], set[str]]:
    """Also gives the names that it takes."""
    parameters = _parameters(call or net.forward)
    accepted = {parameter.name for parameter in parameters}
    if subwords and any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        accepted |= set(_TOKENIZER_INPUTS)
    by_keyword = call is None and bool(parameters) and parameters[0].kind is parameters[0].VAR_KEYWORD

    def run(module: nn.Module, batch: Batch) -> Any:
        ids = batch[IDS]
        extras = unpacked(batch[COLUMNS]) if COLUMNS in batch else {}
        mask = batch.get(MASK, torch.ones_like(ids) if padding is None else (ids != padding.token).long())
        if "attention_mask" in accepted:
            extras["attention_mask"] = mask
        if "token_type_ids" in accepted:
            extras |= {name: batch[name] for name in batch if name == "token_type_ids"}
        if call is not None:
            return call(module, ids, *([batch[PAIR_IDS]] if PAIR_IDS in batch else []), **extras)
        for name in accepted.intersection(_LENGTHS).difference(extras):
            extras[name] = mask.sum(1).clamp(min=1).cpu()
        return module(input_ids=ids, **extras) if by_keyword else module(ids, **extras)

    return run, accepted
