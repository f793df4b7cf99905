"""Keeps the way of hiding from deciding the verdict."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from auditor._checks import erasure
from auditor._checks.decisive import overturning
from auditor._core.audit import Audit
from auditor._core.check import Explained
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._results.design import Doubt
from auditor._results.judge import MIN_REACTING
from auditor._results.slices import FEWEST
from auditor._results.summary import Result, Summary
from auditor._util.causes import Cause
from auditor._util.failures import ModelFailed, isolating

_TRIED = 32
_OFTEN = 0.25
_SUITS = {
    "mask": "the model reads words by their position, which deleting changes",
    "delete": "a mask in place of an idle word overturns the model's predictions",
}
_DISAGREE = Cause(
    "hidings-disagree",
    "it fails with words hidden by {first} and not by {second}, and {which}",
    remedy="Require a method that passes both ways, or give --hide {hiding} if that is how your texts lose words",
)


def choose_hiding(audit: Audit) -> str | None:
    """Returns the way of hiding that suits the model, if only one does. It becomes the default."""
    probe, settings, baseline = audit.probe, audit.settings, audit.sources.baseline
    size = min(audit.sample.most, settings.examples if isinstance(settings.examples, int) else _TRIED)
    suited = _suited(audit) if probe.second_hiding and size >= MIN_REACTING else None
    usual = baseline.results.info.used.hide if baseline else suited
    hiding = settings.hide or usual or probe.traits.hide
    if hiding in probe.traits.kind.hidings and hiding != probe.traits.hide:
        probe.second_hiding = probe.traits.hide
        probe.traits = probe.model.traits = replace(probe.traits, kind=probe.traits.kind.preferring(hiding))
    if suited == probe.traits.hide:
        probe.second_hiding = None
        audit.findings.notes.append(f"Words were hidden by {probe.traits.kind.hidings[suited]}: {_SUITS[suited]}.")
    elif suited:
        audit.findings.warnings.append(f"--hide {suited} suits this model better: {_SUITS[suited]}.")
    return suited


def _suited(audit: Audit) -> str | None:
    """Masks at a text's end are moved to its front, which moves every other word and parts none from its neighbour."""
    probe, kind = audit.probe, audit.traits.kind

    def overturned(examples: Sequence[Example]) -> list[np.ndarray]:
        last = [np.arange(len(each.units)) != each.only(each.units[0].segment).unit_of.max() for each in examples]
        variants = [
            [*kind.shifted(e, 0), *kind.shifted(e, 0.25), kind.hidden(e, keep, "delete")]
            for e, keep in zip(examples, last, strict=True)
        ]
        effects = probe.effects(examples, variants)
        return [overturning(effect.shift, probe.margin(e)) for e, effect in zip(examples, effects, strict=True)]

    with audit.meter.stage("hiding"):
        examples = [each for each in probe.predict(audit.sample.typical[:_TRIED]) if isinstance(each, Example)]
        if examples:
            probe.set_score_spread(examples)
        found = [each for each in isolating(examples, overturned) if not isinstance(each, ModelFailed)]
    if len(found) < MIN_REACTING:
        return None
    in_place, moved, many_in_place, many_moved, deleted = np.array(found).T
    if np.mean(in_place & moved) - np.mean(deleted) >= _OFTEN:
        return "delete"
    # Any model is sometimes tipped by such an edit, but as often one way as the other.
    leads = (np.mean(moved) - np.mean(in_place), np.mean(many_moved) - np.mean(many_in_place))
    return "mask" if max(map(abs, leads)) >= _OFTEN else None


def doubts_of_hiding(
    audit: Audit,
    summary: Summary,
    methods: Sequence[Method],
    examples: dict[str | None, Sequence[Example]],
    suited: str | None,
) -> list[Doubt]:
    """Measures again, hiding the other way, each fail that rests on win rates alone. `examples` are by slice."""
    doubts, probe = [], audit.probe
    if (second := probe.second_hiding) is None:
        return []
    for method in methods:
        failed: list[tuple[str | None, Result]] = [(None, each) for each in summary.required if each.check != "slices"]
        failed = [
            (name, each)
            for name, each in (*failed, *summary.slices)
            if (each.method, each.verdict) == (method.name, "fail")
        ]
        if failed and all(each.path in erasure.WINS for _, each in failed):
            names = list(dict.fromkeys(name for name, _ in failed))[:3]
            again = {name: _win_rates(audit, method, examples[name]) for name in names}
            if all(again[name].get(each.measure, 1) >= (each.threshold or 0) for name, each in failed if name in names):
                ways = probe.traits.kind.hidings
                which = (
                    f"the second suits this model: {_SUITS[suited]}" if suited else "neither clearly suits this model"
                )
                cause = _DISAGREE.of(first=ways[probe.traits.hide], second=ways[second], which=which, hiding=second)
                doubts.append(Doubt(cause, method=method.name, fails_on=erasure.WINS))
    return doubts


def _win_rates(audit: Audit, method: Method, examples: Sequence[Example]) -> dict[str, float]:
    """Empty if too few react, which confirms no fail."""
    probe = audit.probe

    def measure(group: Sequence[Example]) -> list[dict[str, float | None]]:
        explained = [Explained(e, {method.name: s}) for e, s in zip(group, method.attribute(probe, group), strict=True)]
        usable = [replace(e, scores={method.name: np.nan_to_num(e.scores[method.name])}) for e in explained]
        return [
            erasure.wins(own[method.name], method)
            for own in erasure.erase(probe, usable, [method], probe.second_hiding)
        ]

    found: list[dict[str, float | None]] = []
    for first in range(0, len(examples), _TRIED):
        if len(found) >= _TRIED:
            break
        with audit.meter.stage("hiding", 1):
            own = isolating(examples[first : first + _TRIED], measure)
        found += [each for each in own if not isinstance(each, ModelFailed) and each["reacts"]]
        audit.forget()
    if len(found) < min(FEWEST, len(examples) / 4):
        return {}
    return {name: float(np.mean([each[name] or 0 for each in found])) for name in ("win_hiding", "win_keeping")}
