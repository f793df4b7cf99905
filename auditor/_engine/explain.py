"""Runs every method on one input."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from auditor._config.settings import Settings
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.model import TURN, Traits
from auditor._core.precision import plain_floats
from auditor._core.probe import TOO_LONG, Probe
from auditor._core.statement import statement_of
from auditor._data import Record, sourced
from auditor._engine.explaining.ready import on_examples, refuse_unexplainable
from auditor._engine.explaining.windows import NONE_EXPLAINED, Outcome, attribute, predict
from auditor._engine.head_weights import read_heads
from auditor._engine.registry import Registry
from auditor._engine.request import registry_for
from auditor._engine.serving import explained_text
from auditor._methods.attention import NO_LAYERS, no_layers
from auditor._models.data_shape import DataShape, NeedsSources
from auditor._models.loaded import LoadedModel
from auditor._models.loading import load_model
from auditor._render.heatmaps import Explanation, Heatmap, Statement
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed


def explain_input(
    model: Any,
    text: str,
    pair: str | None,
    settings: Settings,
    target: str | None = None,
    answer: str | None = None,
    with_heads: bool = False,
) -> Explanation:
    refuse_unexplainable(settings, has_data=False)
    registry = registry_for(settings)
    record = Record(1, _usable(text, "TEXT"), None if pair is None else _usable(pair, "The second TEXT"))
    explained_text(settings, pair is not None, None)  # a slip here should cost no loading
    with TURN, plain_floats():
        loaded, record = _loaded(model, settings, record, answer)
    encoded = loaded.kind.read(record, loaded.kind.cut_at(settings.max_length))
    if not encoded.is_readable:
        raise AuditError("The model's tokenizer finds no word in the text. Give one that has words.")

    ready = on_examples(loaded, settings, [encoded], target)
    traits = ready.model.traits
    ready.model.traits = traits = replace(traits, task=replace(traits.task, always_chooses=True))
    with ready.model.in_use():
        registry.accept(ready.model)
        probe, outcome = ready.probe(), Outcome(record, example=encoded)
        predict(ready, probe, [outcome])
        if outcome.problem:
            raise _refusal(outcome.problem)
        example, predicted = outcome.example, outcome.predicted
        assert example is not None and predicted is not None
        heatmaps, skipped, notes = _heatmaps(probe, outcome, example, _methods(registry, settings, traits))
        ready.model.confirm()
        if traits.task.independent and (probe.margin(replace(example, target=predicted)) or 0) <= 0:
            notes.append("The model predicts no label for this text; the likeliest is given as its prediction.")
        explanation = Explanation(
            model=loaded.provenance.name,
            task=traits.task.name,
            text=record.text,
            pair=record.pair,
            units=[asdict(unit) for unit in example.units],
            prediction=predicted.prediction,
            probability=outcome.probability,
            target=example.target.prediction,
            target_probability=probe.probability(example),
            target_span=example.target.span,
            truncated=example.truncated,
            heatmaps=heatmaps,
            skipped=skipped,
            warnings=[*loaded.provenance.warnings, *_warnings(example, ready.limit)],
            notes=[*loaded.provenance.notes, *notes],
            predicts_text=traits.task.predicts_text,
            heads=read_heads(probe, example) if with_heads and not no_layers(traits) else None,
            unit=traits.kind.nouns.unit,
        )
        if not traits.task.generates:
            return explanation
        return replace(
            explanation,
            warnings=[*explanation.warnings, *traits.task.warnings([example])],
            statements=list(_statements(outcome, heatmaps)),
            documents=[(each.title[0], each.text[1]) for each in sourced.sourced(record).documents],
        )


def _loaded(model: Any, settings: Settings, record: Record, answer: str | None) -> tuple[LoadedModel, Record]:
    try:
        loaded = load_model(model, settings, DataShape(None, pairs=record.pair is not None))
    except NeedsSources:
        if record.pair is None:
            raise
        record = sourced.typed(1, record.text, record.pair, None if answer is None else _usable(answer, "--answer"))
        return load_model(model, settings, DataShape(None, pairs=True, is_sourced=True)), record
    if answer is not None:
        raise AuditError("--answer is for a model that generates text, and this one does not. Leave it out.")
    return loaded, record


def _statements(outcome: Outcome, shown: Sequence[Heatmap]) -> Iterator[Statement]:
    for each in outcome.each_target:
        assert each.example is not None
        target = statement_of(each.example)
        scores = [(heatmap, each.scores(heatmap.method)) for heatmap in shown]
        heatmaps = [replace(heatmap, scores=own.tolist()) for heatmap, own in scores if isinstance(own, np.ndarray)]
        said, log_probability = target.own, target.answer.whole[target.index]
        yield Statement(said.text, said.span, said.cited, log_probability, target.is_from_memory, heatmaps)


def _usable(text: str, name: str) -> str:
    if not text.strip():
        raise AuditError(f"{name} is empty. Give the words to explain, in quotes.")
    return re.sub("[\ud800-\udfff]", "\ufffd", text)  # a shell's bytes that were not UTF-8


def _refusal(problem: Cause | ModelFailed) -> AuditError:
    if isinstance(problem, ModelFailed):
        return problem
    if problem == NONE_EXPLAINED:
        return AuditError("The model reads no word of the text that --explain names. Name the other.")
    remedy = "Give --max-length, as the model is served" if problem == TOO_LONG else "Try another"
    return AuditError(f"There is nothing to explain in this text: {problem}. {remedy}.")


def _methods(registry: Registry, settings: Settings, traits: Traits) -> list[Method]:
    methods = registry.methods_for(settings.methods or registry.methods, traits)
    if settings.methods:
        return methods
    # Every view of the attention is cheap; one that needs layers is no loss without them.
    return [
        each
        for each in methods
        if (not each.opt_in or each.info.reads_attention)
        and not _lacks_layers(each.unmet(traits))
        and not each.info.informed
    ]


def _lacks_layers(cause: Cause | None) -> bool:
    return cause is not None and cause.code == NO_LAYERS.code


def _heatmaps(
    probe: Probe, outcome: Outcome, example: Example, methods: Sequence[Method]
) -> tuple[list[Heatmap], dict[str, str], list[str]]:
    """With the reason for each method that gave none, and notes on the others."""
    heatmaps, skipped, shown = [], {}, []
    for method in methods:
        if cause := method.unmet(probe.traits):
            skipped[method.name] = str(cause)
            continue
        attribute(probe, method, [outcome])
        if isinstance(scores := outcome.heatmaps[method.name], ModelFailed):
            raise scores
        if isinstance(scores, Cause):
            skipped[method.name] = str(scores)
        else:
            heatmaps.append(Heatmap(method.name, method.info.signed, scores.tolist()))
            shown.append(method)
    notes = [note for method in shown for note in method.notes(probe.traits, [example])]
    return heatmaps, skipped, notes + [caveat for method in shown for caveat in method.caveats(probe, example)]


def _warnings(example: Example, limit: int | None) -> list[str]:
    warnings = [f"The input was cut to {limit} tokens; the model did not read the rest."] if example.truncated else []
    if example.unknown:
        warnings.append(f"The model does not know {example.unknown} of the {len(example.content)} tokens.")
    return warnings
