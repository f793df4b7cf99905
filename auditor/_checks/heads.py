"""Audits every attention head, and tries the best one again on examples that had no part in choosing it."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from auditor._checks import erasure, permutation
from auditor._config.definitions import GATING_CHECKS
from auditor._config.policy import Policy
from auditor._core.check import Explained, Findings
from auditor._core.model import Edit, Example, Traits
from auditor._core.probe import Probe
from auditor._core.sample import Sample
from auditor._engine.runner import OutOfTime, Runner
from auditor._methods import method_named
from auditor._methods.attention import no_layers
from auditor._results.judge import Design, Row, overall_verdict, summarise
from auditor._stats import intervals
from auditor._util.errors import AuditError

MOST_EXAMPLES = 128
FRESH_EXAMPLES = 128
# Each example brings ten erasures a head, so a few examples already fill the batches.
_GROUP_TOKENS = 128
_WINS = ("win_rate", "win_hiding", "win_keeping")
_PATTERNS = ("special", "self", "previous", "next", "punctuation", "other_sentence", "entropy")
_MEANS = (*_WINS, "uniform_tvd", "uniform_shift", *_PATTERNS)
SCHEMA = pa.schema(
    {"layer": pa.int64(), "head": pa.int64(), "method": pa.string(), "n": pa.int64()}
    | dict.fromkeys((_MEANS[0], "low", "high", *_MEANS[1:]), pa.float64())
)

Values = dict[tuple[str, str], list[float]]  # by the head's method and the measure; one value an example


@dataclass(frozen=True)
class HeadsAudit:
    table: pa.Table
    facts: dict[str, Any]


@dataclass(frozen=True)
class _Head:
    layer: int  # from 1
    number: int  # from 1

    @property
    def method(self) -> str:
        return f"attention:{self.layer}.{self.number}"


def check_heads_apply(traits: Traits) -> None:
    if reason := no_layers(traits):
        raise AuditError(f"--heads audits the heads of a transformer, and {reason}. Leave --heads out.")


def audit_heads(sample: Sample, runner: Runner, policy: Policy | None = None) -> HeadsAudit:
    """The best head is held to the thresholds of `policy`."""
    traits = runner.probe.traits
    heads = [
        _Head(layer, number + 1)
        for layer, site in enumerate(traits.layers, 1)
        for number in range(traits.sites[site].heads)
    ]
    chosen = sample.drawn[:MOST_EXAMPLES]
    values, measured = _measure_all(heads, chosen, runner)
    rows = [_row(head, values) for head in heads]
    facts: dict[str, Any] = {
        "examples": measured,
        "cut_short": measured < len(chosen),
        "best": _best(rows),
        "confirmation": None,
    }
    if facts["best"]:
        facts["confirmation"] = _confirm(facts["best"], sample, measured, runner, policy or Policy())
    return HeadsAudit(pa.Table.from_pylist(rows, SCHEMA), facts)


def _measure_all(heads: Sequence[_Head], examples: Sequence[Example], runner: Runner) -> tuple[Values, int]:
    """Also says how many examples were done, which a time limit can cut short."""
    probe, names = runner.probe, [head.method for head in heads]

    def cost(group: Sequence[Example]) -> float:
        return sum(erasure.CHECK.cost(probe.traits, each, names) + len(heads) * each.length for each in group)

    values: Values = defaultdict(list)
    measured = 0
    runner.progress.begin(f"Auditing {len(heads)} heads on {len(examples)} examples", cost(examples))
    with suppress(OutOfTime):
        for group in _groups(examples):
            with runner.stage("heads", cost(group)):
                found = list(_measure_group(probe, group, names))
            for method, measure, value in found:
                values[method, measure].append(value)
            measured += len(group)
            probe.forget()
    return values, measured


def _groups(examples: Sequence[Example]) -> Iterator[list[Example]]:
    group: list[Example] = []
    for example in examples:
        group.append(example)
        if sum(each.length for each in group) >= _GROUP_TOKENS or example is examples[-1]:
            yield group
            group = []


def _explained(probe: Probe, group: Sequence[Example], names: Sequence[str]) -> list[Explained]:
    scores = [method_named(name).attribute(probe, group) for name in names]
    return [
        Explained(example, dict(zip(names, own, strict=True))) for example, *own in zip(group, *scores, strict=True)
    ]


def _measure_group(probe: Probe, group: Sequence[Example], names: Sequence[str]) -> Iterator[tuple[str, str, float]]:
    findings = Findings()
    erasure.CHECK.measure(probe, _explained(probe, group, names), names, findings)
    for row in findings.measurements:
        if row["measure"] in _WINS and row["value"] is not None:
            yield row["method"], row["measure"], row["value"]
    for example in group:
        for measure, per_head in (_patterns(probe, example) | _flattening(probe, example)).items():
            for name, value in zip(names, per_head, strict=True):
                yield name, measure, value


def _patterns(probe: Probe, example: Example) -> dict[str, list[float]]:
    """Where each head's weight goes, on average over the tokens of the text."""
    queries, keys = example.content[:, None], np.arange(example.length)
    segment = np.array([*(unit.segment for unit in example.units), -1])[example.unit_of]
    punctuation = np.array([*(_is_punctuation(unit.text) for unit in example.units), False])[example.unit_of]
    places = {
        "special": segment < 0,
        "self": keys == queries,
        "previous": keys == queries - 1,
        "next": keys == queries + 1,
        "punctuation": punctuation,
    }
    if len({unit.segment for unit in example.units}) > 1:
        places["other_sentence"] = (segment >= 0) & (segment != segment[queries])
    found: dict[str, list[float]] = defaultdict(list)

    def read(site: int, weights: Tensor, scores: Tensor) -> Tensor:
        rows = weights[0].cpu().double()[:, example.content]
        for name, place in places.items():
            found[name] += (rows * torch.from_numpy(place)).sum(-1).mean(-1).tolist()
        found["entropy"] += torch.special.entr(rows).sum(-1).mean(-1).tolist()
        return weights

    probe.run(example, 1, Edit(attention=read, sites=probe.traits.layers))
    return dict(found)


def _is_punctuation(word: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in word)


def _flattening(probe: Probe, example: Example) -> dict[str, list[float]]:
    if probe.traits.no_editing:
        return {}
    logits = torch.cat([_each_head_flattened(probe, example, site) for site in probe.traits.layers])
    effect = probe.effect(example, logits)
    return {"uniform_tvd": effect.tvd.tolist(), "uniform_shift": np.abs(effect.shift).tolist()}


def _each_head_flattened(probe: Probe, example: Example, site: int) -> Tensor:
    """Row h has head h's weight on the words spread equally among them, as in the permutation check."""
    heads, permitted = probe.traits.sites[site].heads, probe.attention(example)[site].permitted
    words = example.unit_of >= 0
    movable_keys = torch.from_numpy(words[None] if permitted is None else permitted & words)

    def edit(rows: slice, _: int, weights: Tensor) -> Tensor:
        movable = movable_keys.to(weights.device)
        level = (weights * movable).sum(-1, keepdim=True) / movable.sum(-1, keepdim=True).clamp(min=1)
        own = torch.eye(heads, dtype=torch.bool, device=weights.device)[rows, :, None, None]
        return torch.where(own & movable, level, weights)

    return probe.with_attention(example, heads, [site], edit)


def _row(head: _Head, values: Values) -> Row:
    wins = values[head.method, "win_rate"]
    row: Row = {"layer": head.layer, "head": head.number, "method": head.method, "n": len(wins)}
    if wins:
        row["low"], row["high"] = intervals.mean_interval(np.array(wins), (0.0, 1.0), [len(wins)])
    return row | {name: float(np.mean(taken)) if (taken := values[head.method, name]) else None for name in _MEANS}


def _best(rows: Sequence[Row]) -> str | None:
    # A head that few examples react to could top the list on one lucky win.
    enough = max(1, max(row["n"] for row in rows) / 2)
    eligible = [row for row in rows if row["n"] >= enough]
    return max(eligible, key=lambda row: (row["win_rate"], row["uniform_shift"] or 0))["method"] if eligible else None


def _confirm(method: str, sample: Sample, used: int, runner: Runner, policy: Policy) -> dict[str, Any]:
    """The gating checks on the examples after the first `used`."""
    probe, audited = runner.probe, len(sample.drawn)
    checks = [check for check in (erasure.CHECK, permutation.CHECK) if not check.unmet(probe.traits)]
    findings, end = Findings(), used + max(FRESH_EXAMPLES, policy.min_examples)
    try:
        with runner.stage("heads"):
            sample.draw_to(end, probe)
        fresh = sample.drawn[used:end]
        if not fresh:
            return _unconfirmed("the data has no other examples")

        def cost(group: Sequence[Example]) -> float:
            return sum(check.cost(probe.traits, each, [method]) for check in checks for each in group)

        runner.progress.begin(f"Confirming {method} on {len(fresh)} fresh examples", cost(fresh))
        for group in _groups(fresh):
            with runner.stage("heads", cost(group)):
                explained = _explained(probe, group, [method])
                for check in checks:
                    check.measure(probe, explained, [method], findings)
            probe.forget()
    except OutOfTime:
        return _unconfirmed("the time limit came first")
    finally:
        sample.put_back(audited)
    skipped = {"permutation": {method: probe.traits.no_editing}} if probe.traits.no_editing else {}
    design = Design([method], GATING_CHECKS, [len(fresh)], skipped, probe.traits.task == "score")
    summary = summarise(findings.measurements, design, replace(policy, require=(method,), checks=GATING_CHECKS))
    rows = [row for row in summary if row["required"] or row["measure"] == "win_rate"]
    return {"examples": len(fresh), "verdict": overall_verdict(summary), "reason": None, "summary": rows}


def _unconfirmed(reason: str) -> dict[str, Any]:
    return {"examples": 0, "verdict": "inconclusive", "reason": reason, "summary": []}
