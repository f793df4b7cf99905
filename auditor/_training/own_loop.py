"""`auditor.faithfulness_loss`: the loss of `--faithful`, on a user's own module."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from auditor._config.settings import Settings
from auditor._core.example import Example, ModelInputs
from auditor._core.hooks import Hooks
from auditor._core.model import TURN
from auditor._core.precision import plain_floats
from auditor._data import Fields, Record
from auditor._engine.explaining.inputs import TextReader, listed
from auditor._engine.explaining.ready import on_examples
from auditor._hooks.fast_linear import without_copies
from auditor._models.data_shape import DataShape
from auditor._models.inputs.columns import COLUMNS
from auditor._models.inputs.encoders import PAIR_IDS, TwoTextEncoder
from auditor._models.inputs.padding import pad_id_of
from auditor._models.inputs.subwords import SubwordEncoder
from auditor._models.inputs.words import Words
from auditor._models.loading import load_model
from auditor._models.text_model import TextModel
from auditor._models.user.wrapped import Wrapped
from auditor._training.faithful import disagreement, draw_kept
from auditor._util.errors import AuditError

_TRIED = 32
_TRACE = 1e-12
_NEEDS = "faithfulness_loss needs attention that pools the words into one prediction"


def faithfulness_loss(model: Wrapped, texts: Any) -> Tensor:
    """A term to add to your training loss, so that the module's attention comes to pass the audit.

    model: what `wrap` returned. Make it once: the first call looks for the attention, as an audit does.
    texts: a batch of training texts; tuples for pairs, or dicts if the module reads other columns.

    A random share of each text's words is deleted in one pass, and only loses its attention in another. The loss is
    the squared gap between the two outputs. It uses no labels, and draws from torch's random state.

    Raises `AuditError` on bad input, and on a module without pooled attention.
    """
    if not isinstance(model, Wrapped):
        raise AuditError(f"faithfulness_loss takes what auditor.wrap returns, not a {type(model).__name__}.")
    examples = _examples(model, texts)
    device = next(model.module.parameters(), torch.empty(0)).device
    if not examples:
        return torch.zeros((), device=device)
    if model not in _FOUND or _FOUND[model].model.device != device:
        _FOUND[model] = _found(model, examples[:_TRIED], device)
    found = _FOUND[model]
    size = found.model.traits.max_rows or len(examples)
    parts = [examples[first : first + size] for first in range(0, len(examples), size)]
    return torch.stack([found.loss(part) * len(part) for part in parts]).sum().div(len(examples)).float().to(device)


@dataclass(frozen=True)
class _Trainable:
    model: TextModel
    pair_pad_id: int

    def loss(self, examples: Sequence[Example]) -> Tensor:
        traits = self.model.traits
        units = [len(example.units) for example in examples]
        drawn = draw_kept(torch.arange(max(units)) < torch.tensor(units)[:, None]).numpy()
        keeps = [flags[:count] for flags, count in zip(drawn, units, strict=True)]
        # Special tokens and padding are no words, and keep their weight.
        at_positions = [np.append(keep, True)[each.unit_of] for each, keep in zip(examples, keeps, strict=True)]
        stays = pad_sequence([torch.from_numpy(flags) for flags in at_positions], batch_first=True, padding_value=True)
        is_real = torch.arange(stays.shape[1]) < torch.tensor([[each.length] for each in examples])

        def withdraw(site: int, weights: Tensor, scores: Tensor) -> Tensor:
            left = weights * stays[:, None, None].to(weights.device)
            if traits.sites[site].gates:
                return left
            # Sparse weights may all lie on the withdrawn words, and then the rest share alike.
            left = left + _TRACE * (stays & is_real)[:, None, None].to(weights.device)
            return left / left.sum(-1, keepdim=True) * weights.sum(-1, keepdim=True)

        whole = [example.inputs for example in examples]
        withdrawn = self._logits(whole, Hooks(attention=withdraw, sites=[len(traits.sites) - 1]))
        shorter = [traits.kind.hidden(each, keep, traits.hide) for each, keep in zip(examples, keeps, strict=True)]
        return disagreement(withdrawn, self._logits(shorter, Hooks()), traits.task.exclusive)

    def _logits(self, rows: Sequence[ModelInputs], hooks: Hooks) -> Tensor:
        for name, filler in ((PAIR_IDS, self.pair_pad_id), (COLUMNS, ord(" "))):
            if name in rows[0]:
                longest = max(len(row[name]) for row in rows)
                filled = (np.pad(row[name], (0, longest - len(row[name])), constant_values=filler) for row in rows)
                rows = [row | {name: values} for row, values in zip(rows, filled, strict=True)]
        return self.model.outputs(rows, replace(hooks, as_written=True))[:, 0]


_FOUND: WeakKeyDictionary[Wrapped, _Trainable] = WeakKeyDictionary()


def _examples(model: Wrapped, texts: Any) -> list[Example]:
    """Without the texts that have no word to hide."""
    if isinstance(texts, Tensor):
        raise AuditError("faithfulness_loss takes the batch's texts, not their ids. Give it a list of strings.")
    pairs = None if isinstance(model.encoder, SubwordEncoder) else isinstance(model.encoder, TwoTextEncoder)
    # A DataLoader hands a batch of two texts over as a tuple, which is no pair.
    items, _ = listed(list(texts) if isinstance(texts, tuple) else texts, is_series=False)
    words, examples = Words(model.encoder, padding=model.padding, columns=model.columns), []
    for row, record in enumerate(TextReader(Fields(), model.columns, pairs).read(items), 1):
        if not isinstance(record, Record):
            raise AuditError(f"faithfulness_loss cannot read input {row}: {record.problem}.")
        examples.append(words.read(record, words.limit))
    return [example for example in examples if example.is_readable]


def _found(wrapped: Wrapped, examples: Sequence[Example], device: torch.device) -> _Trainable:
    settings = Settings.of({"device": str(device)})
    with TURN, plain_floats(), without_copies():
        loaded = load_model(wrapped, settings, DataShape(None, pairs=examples[0].record.pair is not None))
        model = on_examples(loaded, settings, examples, None).model
    assert isinstance(model, TextModel)
    traits = model.traits
    if model.module is not wrapped.module:
        raise AuditError("faithfulness_loss needs float32 weights on one device. For half precision, use autocast.")
    if traits.no_editing:
        raise AuditError(f"{_NEEDS}, and {traits.no_editing}. Audit another method, such as --require loo.")
    if traits.task.per_position or not traits.sites[-1].pooled:
        found = "has an output for each word" if traits.task.per_position else "ends in self-attention"
        raise AuditError(f"{_NEEDS}, and this model {found}. Learn a heatmap with `auditor fit`, or use loo.")
    if model.hooked.sites[-1].inert:
        raise AuditError(
            f"{_NEEDS}, and replacing this model's does not change its output. Use the weights in forward."
        )
    second = wrapped.encoder.second if isinstance(wrapped.encoder, TwoTextEncoder) else wrapped.encoder
    as_trained = replace(model.hooked, no_dropout=False, obeys_no_grad=True)
    return _Trainable(replace(model, hooked=as_trained), pad_id_of(wrapped.module, second) or 0)
