"""Tries a function of texts on the data, before anything is measured through it."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import torch

from auditor._core.example import Example, ModelInputs
from auditor._core.model import TURN, Provenance, Traits
from auditor._models.function.calling import GIVE_NUMBERS, Function, WrongShape
from auditor._models.function.model import JITTER, NO_ATTENTION, NO_INSIDE, FunctionModel, Ruler
from auditor._models.inputs.edited_text import EditedText, unpacked
from auditor._models.meaning import Meaning, Stated, is_half_precision, meaning_of
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed, isolating

_ALONE, _TRIED = 6, 64  # texts
_SAME = 1e-3  # in log-odds
_OFTEN = 0.05
_STAND_INS = ("", " ", ".")
_SATURATED = Cause(
    "saturated",
    "the function often gives a probability of exactly 0 or 1, which hides what a word changes",
    remedy="Let it return its logits, unrounded",
)


def verify(
    function: Function,
    kind: EditedText,
    stated: Stated,
    batch_size: int,
    examples: Sequence[Example],
    provenance: Provenance,
) -> FunctionModel:
    with TURN, torch.no_grad():
        alone = _one_by_one(function, examples)
        variants = [*(example.inputs for example in examples), *_variants(kind, examples)]
        size = _working_size(function, [row for row, _ in alone], batch_size, provenance)
        rows, outputs = _outputs(function, variants, size)
        _refuse_classes(outputs, stated)
        finite = outputs[np.isfinite(outputs).all(1)]
        meaning = meaning_of(finite if len(finite) else np.nan_to_num(outputs), stated)
        ruler = Ruler.of(meaning, finite if len(finite) else np.nan_to_num(outputs))
        size = _independent_size(function, ruler, alone, rows, size, provenance)
        kind = replace(kind, empty=_empty_text(function, kind, examples, alone, provenance))
        known = [row for row, _ in alone][:size]
        at_load = function(known)
    _describe(meaning, finite, provenance)
    provenance.facts |= {"outputs_sha256": _sha256(rows, outputs), "calls_at_load": function.calls}
    traits = Traits(
        meaning.task,
        kind,
        no_attention=NO_ATTENTION,
        no_editing=NO_INSIDE,
        no_gradients=NO_INSIDE,
        no_weights=NO_INSIDE,
        coarse=_SATURATED if _is_saturated(meaning, outputs[: len(examples)]) else None,
        max_rows=size,
        batch_tokens=size * 64,  # a whole text counts as one, so `max_rows` is the limit
    )
    return FunctionModel(traits, function, ruler, (known, at_load))


def _one_by_one(function: Function, examples: Sequence[Example]) -> list[tuple[ModelInputs, np.ndarray]]:
    """A few texts, each with its output when nothing is beside it. The shortest would be padded the most."""
    by_length = sorted(examples, key=lambda example: example.length)
    chosen = dict.fromkeys([*examples[: _ALONE - 2], by_length[0], by_length[-1]])
    found = [(example.inputs, _each(function, [example.inputs])[0]) for example in chosen]
    if len(failures := [output for _, output in found if isinstance(output, ModelFailed)]) == len(found):
        raise failures[0]
    return [(row, output[None]) for row, output in found if isinstance(output, np.ndarray)]


def _each(function: Function, rows: Sequence[ModelInputs]) -> list[np.ndarray | ModelFailed]:
    return isolating(rows, lambda part: list(function(part)))


def _variants(kind: EditedText, examples: Sequence[Example]) -> list[ModelInputs]:
    """With about half the words of each text, which shows more of the outputs' range."""
    rng = np.random.default_rng(0)
    some = islice(cycle(examples), max(_TRIED - len(examples), _TRIED // 4))
    keeps = ((each, rng.permutation(len(each.units)) <= len(each.units) // 2) for each in some)
    return [kind.hidden(example, keep, kind.ways[0]) for example, keep in keeps]


def _working_size(function: Function, rows: Sequence[ModelInputs], wanted: int, provenance: Provenance) -> int:
    """A server may cap a request, and an exported graph may take one text only."""
    size = wanted
    while size > 1:
        with suppress(ModelFailed, MemoryError):
            function(list(islice(cycle(rows), size)))
            break
        size //= 2
    if size < wanted:
        provenance.notes.append(f"The function failed on {wanted} texts at once, so it got at most {size}.")
    return size


def _outputs(function: Function, rows: Sequence[ModelInputs], size: int) -> tuple[list[ModelInputs], np.ndarray]:
    """Of the different rows that it does not fail on."""
    rows = list({unpacked(row): row for row in rows}.values())
    found = [each for at in range(0, len(rows), size) for each in _each(function, rows[at : at + size])]
    kept = [(row, output) for row, output in zip(rows, found, strict=True) if isinstance(output, np.ndarray)]
    if not kept:
        raise next(each for each in found if isinstance(each, ModelFailed))
    if len({len(output) for _, output in kept}) > 1:
        raise WrongShape(f"The function returns rows of different lengths. {GIVE_NUMBERS}.")
    return [row for row, _ in kept], np.stack([output for _, output in kept])


def _refuse_classes(outputs: np.ndarray, stated: Stated) -> None:
    is_untold = stated.output is None and stated.task != "score"
    if is_untold and outputs.shape[1] == 1 and np.array_equal(outputs, outputs.round()):
        raise AuditError(
            f"The function returns one whole number for each text, as if it named the class. {GIVE_NUMBERS}. "
            'If these are scores, pass task="score" or output="logits" to auditor.wrap_predict.'
        )


def _independent_size(
    function: Function,
    ruler: Ruler,
    alone: Sequence[tuple[ModelInputs, np.ndarray]],
    others: Sequence[ModelInputs],
    size: int,
    provenance: Provenance,
) -> int:
    """1 if a text's output depends on the texts beside it. Refuses one that depends on chance."""
    rows, outputs = [row for row, _ in alone], np.concatenate([output for _, output in alone])
    jitter = ruler.apart(outputs, np.concatenate([function([row]) for row in rows]))
    mixed = [*rows, *others][:size]
    first = function(mixed)
    if size == 1 or jitter > JITTER:
        differs = max(jitter, ruler.apart(first, function(mixed)))
    else:
        among = ruler.apart(outputs[:size], first[: len(rows)])
        differs = max(among, ruler.apart(first, function(mixed[::-1])[::-1].copy()))
    if jitter > JITTER or (size == 1 and differs > JITTER):
        raise AuditError(
            "The function gives different outputs for the same text, so hiding a word cannot be told from chance. "
            "Turn off its dropout or sampling, as model.eval() does."
        )
    if size > 1 and differs > _SAME + 3 * jitter:
        provenance.notes.append("A text's output depends on the others in its call, so each was sent alone.")
        return 1
    return size


def _empty_text(
    function: Function,
    kind: EditedText,
    examples: Sequence[Example],
    alone: Sequence[tuple[ModelInputs, np.ndarray]],
    provenance: Provenance,
) -> str:
    """Shapley values start from a text with no word left, which a tokenizer or a server may refuse."""
    example = next(each for each in examples if each.inputs is alone[0][0])
    for text in _STAND_INS:
        with suppress(ModelFailed):
            nothing = replace(kind, empty=text).hidden(example, np.zeros(len(example.units), bool), "delete")
            if not np.isnan(function([nothing])).any():
                provenance.notes += [f"The function fails on an empty text, so {text!r} stood for one."] if text else []
                return text
    if kind.ways[0] == "delete":
        raise AuditError(
            "The function fails on a text with every word deleted. Let it score an empty text, "
            'or pass mask="[MASK]" to auditor.wrap_predict and add --hide mask.'
        )
    return kind.mask or ""


def _is_saturated(meaning: Meaning, outputs: np.ndarray) -> bool:
    return meaning.whole is not None and bool(np.isin(outputs, (0, meaning.whole)).all(1).mean() > _OFTEN)


def _describe(meaning: Meaning, outputs: np.ndarray, provenance: Provenance) -> None:
    provenance.facts["output"] = "scores" if meaning.task.is_score else "probabilities" if meaning.whole else "logits"
    if meaning.whole and (outputs == 0).any() | (meaning.width == 1 and (outputs == meaning.whole).any()):
        provenance.notes.append(f"A probability of 0 was read as {meaning.floor:.1g}, to give it a log-odds.")
    if 1e-3 <= meaning.step < 1 and len(np.unique(outputs)) > 2:
        provenance.notes.append(f"The function's outputs come in steps of {meaning.step:g}, so small effects tie.")
    elif is_half_precision(outputs) and not meaning.step:
        provenance.notes.append("The function's outputs are half precision, so small effects tie.")


def _sha256(rows: Sequence[ModelInputs], outputs: np.ndarray) -> str:
    """All that can be known of the model is what it answers. The last digits may differ between machines."""
    answers = [[f"{number:.4g}" for number in own] for own in outputs.tolist()]
    return hashlib.sha256(ascii((list(map(unpacked, rows)), answers)).encode()).hexdigest()
