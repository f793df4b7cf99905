"""Runs every method on one input."""

import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from auditor._config.settings import Settings
from auditor._core.devices import choose_device
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.model import TURN
from auditor._core.precision import plain_floats
from auditor._core.probe import TOO_LONG, Probe
from auditor._data import Record
from auditor._engine.head_weights import read_heads
from auditor._engine.request import registry_for
from auditor._engine.serving import explained_segment, explained_text, serve
from auditor._methods.attention import NO_LAYERS
from auditor._models.data_shape import DataShape
from auditor._models.loading import load_model
from auditor._render.heatmaps import Explanation, Heatmap
from auditor._util.causes import Cause
from auditor._util.errors import AuditError, unknown_name


def explain_input(
    model: Any, text: str, pair: str | None, settings: Settings, target: str | None = None, with_heads: bool = False
) -> Explanation:
    if "custom" in (settings.methods or ()):
        raise AuditError("The method custom is a file of heatmaps, which only `auditor check` reads. Leave it out.")
    if "rarity" in (settings.methods or ()):
        raise AuditError("The control rarity needs the data, which only `auditor check` reads. Leave it out.")
    registry = registry_for(settings)
    record = Record(1, _usable(text, "TEXT"), None if pair is None else _usable(pair, "The second TEXT"))
    device = choose_device(settings.device)
    explained = explained_text(settings, pair is not None, None)
    with TURN, plain_floats():
        loaded = load_model(model, settings, DataShape(None, pairs=pair is not None))
    segment = explained_segment(explained, loaded.kind.only_segment, loaded.provenance)
    limit = loaded.kind.cut_at(settings.max_length)
    encoded = loaded.kind.read(record, limit)
    if not encoded.is_readable:
        raise AuditError("The model's tokenizer finds no word in the text. Give one that has words.")

    verified = loaded.verified([encoded, *loaded.kind.variety(encoded, limit)], device)
    with verified.in_use():
        serve(verified, settings, [encoded], always_chooses=True)
        probe, traits = Probe(verified, settings.seed, limit), verified.traits
        (predicted,) = probe.predict([encoded])
        if isinstance(predicted, AuditError):
            raise predicted
        if isinstance(predicted, Cause):
            remedy = "Give --max-length, as the model is served" if predicted == TOO_LONG else "Try another"
            raise AuditError(f"There is nothing to explain in this text: {predicted}. {remedy}.")
        example = verified.located(predicted if target is None else _toward(target, predicted, probe))
        if segment is not None and not (example := example.only(segment)).units:
            raise AuditError("The model reads no word of the text that --explain names. Name the other.")
        methods = registry.methods_for(settings.methods or registry.methods, traits)
        if not settings.methods:  # every view of the attention is cheap; one that needs layers is no loss without them
            methods = [
                each
                for each in methods
                if (not each.opt_in or each.info.reads_attention)
                and each.unmet(traits) != NO_LAYERS
                and not each.info.informed
            ]
        heatmaps, skipped, notes = _heatmaps(probe, example, methods)
        verified.confirm()
        if traits.task.independent and (probe.margin(predicted) or 0) <= 0:
            notes.append("The model predicts no label for this text; the likeliest is given as its prediction.")
        return Explanation(
            model=loaded.provenance.name,
            task=traits.task.name,
            text=record.text,
            pair=record.pair,
            units=[asdict(unit) for unit in example.units],
            prediction=predicted.target.prediction,
            probability=probe.probability(predicted),
            target=example.target.prediction,
            target_probability=probe.probability(example),
            target_span=example.target.span,
            truncated=example.truncated,
            heatmaps=heatmaps,
            skipped=skipped,
            warnings=[*loaded.provenance.warnings, *_warnings(example, limit)],
            notes=[*loaded.provenance.notes, *notes],
            predicts_text=traits.task.predicts_text,
            heads=read_heads(probe, example) if with_heads and traits.layers and not traits.no_attention else None,
        )


def _usable(text: str, name: str) -> str:
    if not text.strip():
        raise AuditError(f"{name} is empty. Give the words to explain, in quotes.")
    return re.sub("[\ud800-\udfff]", "\ufffd", text)  # a shell's bytes that were not UTF-8


def _toward(label: str, example: Example, probe: Probe) -> Example:
    task = probe.traits.task
    if task.labels and label not in task.labels:
        raise unknown_name("class", label, task.labels)
    if task.labels and label == example.target.prediction:
        return example
    return probe.adopt([replace(example, target=task.named(example, label))])[0]


def _heatmaps(
    probe: Probe, example: Example, methods: Sequence[Method]
) -> tuple[list[Heatmap], dict[str, str], list[str]]:
    """With the reason for each method that gave none, and notes on the others."""
    heatmaps, skipped, shown = [], {}, []
    for method in methods:
        if cause := method.unmet(probe.traits):
            skipped[method.name] = str(cause)
        elif np.isfinite(scores := method(probe, example)).all():
            heatmaps.append(Heatmap(method.name, method.info.signed, scores.tolist()))
            shown.append(method)
        else:
            skipped[method.name] = "its scores are not finite"
    notes = [note for method in shown for note in method.notes(probe.traits, [example])]
    return heatmaps, skipped, notes + [caveat for method in shown for caveat in method.caveats(probe, example)]


def _warnings(example: Example, limit: int | None) -> list[str]:
    warnings = [f"The input was cut to {limit} tokens; the model did not read the rest."] if example.truncated else []
    if example.unknown:
        warnings.append(f"The model does not know {example.unknown} of the {len(example.content)} tokens.")
    return warnings
