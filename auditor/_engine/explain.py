"""Runs every method on one input."""

import re
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from auditor._config import definitions as _catalog
from auditor._config.settings import Settings
from auditor._core.devices import choose_device
from auditor._core.model import Example, Traits
from auditor._core.outputs import is_score, log_odds
from auditor._core.probe import Probe
from auditor._data import Record
from auditor._engine.head_weights import read_heads
from auditor._methods import METHODS, grouping_notes, integrated_gradients, method_named
from auditor._models.discovery.verify import verified
from auditor._models.inputs.words import cut_at
from auditor._models.loaded import DataShape, LoadedModel
from auditor._models.loading import load_model
from auditor._models.targets.tasks import is_tag_set
from auditor._render.heatmaps import Explanation, Heatmap
from auditor._util.errors import AuditError, unknown_name

# The checks at load need a variety of tokens, which a very short input lacks.
_FILLER = "the a of and to in is it was not good bad , . ! ? 1 2 的 是 不 好 ， 。"
_FEW_TOKENS = 8


def explain_input(
    source: Any, text: str, pair: str | None, settings: Settings, target: str | None = None, with_heads: bool = False
) -> Explanation:
    names = settings.methods or [method.name for method in METHODS]
    if "custom" in names:
        raise AuditError("The method custom is a file of heatmaps, which only `auditor check` reads. Leave it out.")
    record = Record(1, _usable(text, "TEXT"), None if pair is None else _usable(pair, "The second TEXT"))
    device = choose_device(settings.device)
    loaded = load_model(source, settings, DataShape(pairs=pair is not None, question_first=True, typed=True))
    limit = cut_at(loaded.encoder, settings.max_length)
    encoded = loaded.encoder.encode(record, limit)
    if not encoded.units or not all(len(values) for values in encoded.inputs.values()):
        raise AuditError("The model's tokenizer finds no word in the text. Give one that has words.")

    with verified(loaded, [encoded, *_variety(loaded, encoded, limit)], settings.hide, device) as model:
        probe = Probe(model, settings.seed)
        (predicted,) = probe.predict([encoded])
        if isinstance(predicted, AuditError):
            raise predicted
        if isinstance(predicted, str):
            raise AuditError(f"There is nothing to explain in this text: {predicted}. Try another.")
        example = predicted if target is None else _aimed_at(target, predicted, model.traits)
        heatmaps, skipped = _heatmaps(probe, example, list(names))
        # What was not asked for by name, and this kind of model never has, is no loss.
        if not settings.methods and not model.traits.layers:
            skipped = {name: why for name, why in skipped.items() if name not in ("rollout", "attention-gradient")}
        has_heads = with_heads and model.traits.layers and not model.traits.no_attention
        return Explanation(
            model=loaded.provenance.name,
            task=model.traits.task,
            text=record.text,
            pair=record.pair,
            units=[asdict(unit) for unit in example.units],
            prediction=predicted.prediction,
            probability=_probability(probe, predicted),
            target=example.prediction,
            target_probability=_probability(probe, example),
            target_span=example.target_span,
            truncated=example.truncated,
            heatmaps=heatmaps,
            skipped=skipped,
            warnings=[*loaded.provenance.warnings, *_warnings(example, limit)],
            notes=[*loaded.provenance.notes, *_notes(probe, example, heatmaps)],
            heads=read_heads(probe, example, loaded.encoder) if has_heads else None,
        )


def _usable(text: str, name: str) -> str:
    if not text.strip():
        raise AuditError(f"{name} is empty. Give the words to explain, in quotes.")
    return re.sub("[\ud800-\udfff]", "\ufffd", text)  # a shell's bytes that were not UTF-8


def _variety(loaded: LoadedModel, example: Example, limit: int) -> list[Example]:
    if len({unit.text for unit in example.units}) - example.unknown < _FEW_TOKENS:
        with suppress(AuditError, LookupError):  # a user's vocabulary may refuse words that it lacks
            return [loaded.encoder.encode(replace(example.record, text=_FILLER), limit)]
    return []


def _aimed_at(name: str, example: Example, traits: Traits) -> Example:
    if traits.task in ("score", "span"):
        output = "a score" if traits.task == "score" else "an answer span"
        raise AuditError(f"--target chooses a class, and this model gives {output}. Leave it out.")
    if name not in traits.labels:
        raise unknown_name("class", name, traits.labels)
    if name == example.prediction:
        return example
    number, aimed = traits.labels.index(name), replace(example, prediction=name)
    if traits.task == "multi-label":
        return replace(aimed, focus=((0, number),))
    if traits.task == "tokens" and is_tag_set(traits.labels):
        position = example.focus[0][0]  # the entity's first word, since one tag cannot stand for them all
        word = example.units[example.unit_of[position]]
        return replace(aimed, focus=((position, number),), read_rows=(position,), target_span=(word.start, word.end))
    return replace(aimed, target=number)


def _heatmaps(probe: Probe, example: Example, names: list[str]) -> tuple[list[Heatmap], dict[str, str]]:
    methods = [method_named(name) for name in names]
    skipped = {method.name: reason for method in methods if (reason := method.unmet(probe.traits))}
    heatmaps = []
    for method in methods:
        if method.name not in skipped:
            (scores,) = method.attribute(probe, [example])
            if np.isfinite(scores).all():
                heatmaps.append(Heatmap(method.name, method.signed, scores.tolist()))
            else:
                skipped[method.name] = "its scores are not finite"
    return heatmaps, skipped


def _probability(probe: Probe, example: Example) -> float | None:
    logits = probe.reference(example)
    return None if is_score(logits) else float(log_odds(logits, example.target).sigmoid())


def _warnings(example: Example, limit: int) -> list[str]:
    warnings = [f"The input was cut to {limit} tokens; the model did not read the rest."] if example.truncated else []
    if example.unknown:
        warnings.append(f"The model does not know {example.unknown} of the {len(example.content)} tokens.")
    return warnings


def _notes(probe: Probe, example: Example, heatmaps: list[Heatmap]) -> list[str]:
    shown = [heatmap.method for heatmap in heatmaps]
    notes = grouping_notes([example], shown, probe.traits)
    if "integrated-gradients" in shown:
        error = integrated_gradients.integral(probe, example).error
        if error > integrated_gradients.TOLERANCE:
            notes.append(f"integrated-gradients missed its sum by {error:.0%}.")
    if _catalog.CONTROL in shown:
        notes.append("random is the control: its scores mean nothing.")
    return notes
