"""`auditor fit`: learns the method `fitted` from a model's own reactions. It reads no label."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from auditor._config.settings import Settings
from auditor._core.audit import Audit
from auditor._core.example import Example
from auditor._core.meter import Meter
from auditor._core.model import TURN
from auditor._core.precision import plain_floats
from auditor._core.probe import Probe
from auditor._data import Data
from auditor._engine.costs import lacks_states
from auditor._engine.fitting.lenses import fit_lenses
from auditor._engine.fitting.mix import Lesson, fit_mix, held_out_correlations
from auditor._engine.fitting.reactions import Reaction, react
from auditor._engine.hiding import choose_hiding
from auditor._engine.preparing import Prepared, prepared
from auditor._engine.request import Request
from auditor._methods.attention import all_layers
from auditor._methods.fitted.file import Fit, Lens
from auditor._methods.fitted.heads import head_features
from auditor._methods.fitted.signals import Seen, features, last_attention
from auditor._util.errors import AuditError
from auditor._util.progress import Progress

FEWEST_TEXTS = 32
TEXTS, TEXTS_WITHOUT_LAYERS, ANSWERS = 400, 1200, 100


@dataclass(frozen=True)
class Fitted:
    fit: Fit
    beats_attention: bool  # on the texts that were held out, by two standard errors; without attention, chance
    texts_left: int  # of the data, for an audit
    warnings: Sequence[str]


def fit_heatmap(model: Any, data: Data, request: Request, progress: Progress) -> Fitted:
    with TURN, plain_floats(), prepared(model, data, request) as ready:
        probe, settings, sample = ready.probe, request.settings, ready.sample
        weights = _weights_sha256(ready)
        meter = Meter(probe, progress, perf_counter(), None)
        audit = Audit(settings, request.policy, request.registry.definitions, ready.sources, sample, probe, meter, None)
        choose_hiding(audit)
        progress.begin("Predicting", total := sum(each.length for each in sample.typical[: _wanted(settings, probe)]))
        with meter.stage("predictions", total):
            examples = sample.draw_to(min(_wanted(settings, probe), sample.most), probe)
        _require_enough(len(examples), "are usable" + f" ({sample.reasons})" * bool(sample.skipped))
        probe.set_score_spread(examples)
        query = -1 if all(each.target.positions == (each.length - 1,) for each in examples) else 0
        # Of an answer, the statement that owes its sources most. The others would teach the same lesson again.
        examples = [max(each.each_target, key=lambda own: probe.margin(own) or 0) for each in examples]
        reactions = react(audit, examples, query)
        _require_enough(sum(each.reacts for each in reactions), "change their prediction much when words are hidden")
        lenses, lessons = _of_heads(audit, reactions) if probe.traits.is_cross else _of_states(audit, reactions, query)
        ours, theirs = held_out_correlations(lessons)
        lead = ours - theirs
        fit = Fit(
            model=ready.provenance.name,
            model_sha256=weights,
            tokenizer_sha256=probe.traits.kind.sha256,
            heads=[site.heads for site in probe.traits.sites],
            query=query,
            correlation=round(float(ours.mean()), 4),
            correlation_of_attention=round(float(theirs.mean()), 4) if probe.traits.sites else None,
            texts=sorted(each.record.key for each in examples),
            mix=fit_mix(lessons).tolist(),
            lenses=lenses,
        )
        beats = bool(lead.mean() > 2 * lead.std(ddof=1) / len(lead) ** 0.5)
        return Fitted(fit, beats, sample.most - len(examples), [*ready.provenance.warnings, *audit.findings.warnings])


def _of_states(audit: Audit, reactions: Sequence[Reaction], query: int) -> tuple[list[Lens], list[Lesson]]:
    lenses, of_texts = fit_lenses(audit, reactions, query)
    return lenses, [
        Lesson(each, features(audit.probe, each.example, seen, own), _attention(audit.probe, each.example, seen))
        for each, (seen, own) in zip(reactions, of_texts, strict=True)
    ]


def _of_heads(audit: Audit, reactions: Sequence[Reaction]) -> tuple[list[Lens], list[Lesson]]:
    lessons = []
    with audit.meter.stage("heads", sum(each.example.length for each in reactions)):
        for each in reactions:
            lessons.append(
                Lesson(each, head_features(audit.probe, each.example), all_layers(audit.probe, each.example))
            )
            audit.forget()
    return [], lessons


def _wanted(settings: Settings, probe: Probe) -> int:
    if settings.examples == "auto":
        return ANSWERS if probe.traits.is_cross else TEXTS if probe.traits.layers else TEXTS_WITHOUT_LAYERS
    return 10**9 if settings.examples == "all" else settings.examples


def _weights_sha256(ready: Prepared) -> str:
    traits = ready.probe.traits
    if traits.task.per_position:
        raise AuditError(
            f"A heatmap can be fitted to classes or a score, and this model's task is '{traits.task.name}'. "
            "Audit the other methods, and ship one that passes."
        )
    if lacks_states(traits) or (weights := ready.probe.model.weights_sha256()) is None:
        raise AuditError(
            f"A heatmap is fitted to the states of a text's tokens, and {ready.provenance.name} shows none. "
            "Audit the other methods, and ship one that passes."
        )
    return weights


def _require_enough(count: int, condition: str) -> None:
    if count < FEWEST_TEXTS:
        raise AuditError(
            f"A fit needs {FEWEST_TEXTS} texts, and only {count} {condition}. "
            "Give more data, or a higher --examples; a few hundred texts are best."
        )


def _attention(probe: Probe, example: Example, seen: Seen) -> np.ndarray:
    return last_attention(probe, example, seen) if probe.traits.sites else np.zeros(len(example.units))
