"""Audits every attention head, and tries the best one again on examples that had no part in choosing it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from auditor._checks import erasure, permutation
from auditor._checks.head_patterns import PATTERNS, flattening, patterns
from auditor._config.definitions import CheckInfo
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.example import Example
from auditor._core.findings import Findings
from auditor._core.meter import OutOfTime
from auditor._core.method import Method
from auditor._methods.attention import no_layers, one_layer
from auditor._results.design import Design
from auditor._results.judge import Judge
from auditor._results.summary import Measurement
from auditor._stats import intervals
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed, isolating

INFO = CheckInfo("heads", "Which heads point at {units} that matter?", (), about="model", whole_data=True)
MOST_EXAMPLES = 128
FRESH_EXAMPLES = 128
# Each example brings ten erasures a head, so a few examples already fill the batches.
_GROUP_TOKENS = 128
_WINS = ("win_rate", "win_hiding", "win_keeping")
_MEANS = (*_WINS, "uniform_tvd", "uniform_shift", *PATTERNS)
_SCHEMA = pa.schema(
    {"layer": pa.int64(), "head": pa.int64(), "method": pa.string(), "n": pa.int64()}
    | dict.fromkeys((_MEANS[0], "low", "high", *_MEANS[1:]), pa.float64())
)

Found = TypeVar("Found")
Values = dict[tuple[str, str], list[float]]  # by the head's method and the measure; one value an example


def _refuse_without_heads(audit: Audit, _: Sequence[Method]) -> None:
    if cause := no_layers(audit.traits):
        raise AuditError(f"--heads audits the heads of a transformer, and {cause}. Leave --heads out.")


def _audit_heads(audit: Audit, _: Sequence[Method]) -> None:
    if not (chosen := audit.sample.drawn[:MOST_EXAMPLES]):
        return
    heads = {
        (layer, head): one_layer(f"attention:{layer}.{head}")
        for layer, site in enumerate(audit.traits.layers, 1)
        for head in range(1, audit.traits.sites[site].heads + 1)
    }
    values, measured, cut_short = _measure_all(audit, chosen, list(heads.values()))
    rows = [{"layer": layer, "head": head} | _means(method.name, values) for (layer, head), method in heads.items()]
    best = _best(rows)
    audit.findings.tables[INFO.name] = pa.Table.from_pylist(rows, _SCHEMA)
    facts = {"examples": measured, "cut_short": cut_short, "best": best}
    audit.findings.facts[INFO.name] = facts | {"confirmation": best and _confirm(audit, one_layer(best), len(chosen))}


def _measure_all(audit: Audit, examples: Sequence[Example], heads: Sequence[Method]) -> tuple[Values, int, bool]:
    """Also says how many examples were done, and whether the time limit came first."""
    probe, values, measured = audit.probe, defaultdict(list), 0

    def cost(group: Sequence[Example]) -> float:
        return sum(erasure.CHECK.cost(probe.traits, each, heads) + len(heads) * each.length for each in group)

    def measure(group: Sequence[Example]) -> list[list[tuple[str, str, float]]]:
        found = _checked(audit, group, heads, [erasure.CHECK])
        return [
            [
                (each.method, each.measure, each.value)
                for each in own
                if each.measure in _WINS and each.value is not None
            ]
            + [
                (head.name, name, value)
                for name, per_head in (patterns(probe, example) | flattening(probe, example)).items()
                for head, value in zip(heads, per_head, strict=True)
            ]
            for example, own in zip(group, found, strict=True)
        ]

    audit.meter.progress.begin(f"Auditing {len(heads)} heads on {len(examples)} examples", cost(examples))
    try:
        for of_example in _in_groups(audit, examples, cost, measure):
            measured += 1
            for method, name, value in of_example:
                values[method, name].append(value)
    except OutOfTime:
        return values, measured, True
    return values, measured, False


def _in_groups(
    audit: Audit,
    examples: Sequence[Example],
    cost: Callable[[Sequence[Example]], float],
    measure: Callable[[Sequence[Example]], Sequence[Found]],
) -> Iterator[Found]:
    group: list[Example] = []
    for example in examples:
        group.append(example)
        if sum(each.length for each in group) >= _GROUP_TOKENS or example is examples[-1]:
            with audit.meter.stage(INFO.name, cost(group)):
                found = isolating(group, measure)
            for each, outcome in zip(group, found, strict=True):
                if isinstance(outcome, ModelFailed):
                    audit.findings.notes.append(
                        f"The audit of the heads leaves out row {each.record.row}: {outcome.cause}."
                    )
                else:
                    yield outcome
            audit.forget()
            group = []


def _checked(
    audit: Audit, group: Sequence[Example], methods: Sequence[Method], checks: Sequence[Check]
) -> list[list[Measurement]]:
    """Each example's measurements, kept apart from the audit's own."""
    apart, scores = (
        replace(audit, findings=Findings()),
        {each.name: each.attribute(audit.probe, group) for each in methods},
    )
    explained = [
        Explained(example, {name: own[at] for name, own in scores.items()}) for at, example in enumerate(group)
    ]
    for check in checks:
        assert check.on_examples is not None
        check.on_examples(apart, explained, methods)
    return [apart.findings.by_row[example.record.row] for example in group]


def _means(method: str, values: Values) -> dict[str, Any]:
    wins = values[method, "win_rate"]
    row: dict[str, Any] = {"method": method, "n": len(wins)}
    if wins:
        row["low"], row["high"] = intervals.mean_interval(np.array(wins), (0.0, 1.0), [len(wins)])
    return row | {name: float(np.mean(taken)) if (taken := values[method, name]) else None for name in _MEANS}


def _best(rows: Sequence[dict[str, Any]]) -> str | None:
    # A head that few examples react to could top the list on one lucky win.
    enough = max(1, max(row["n"] for row in rows) / 2)
    eligible = [row for row in rows if row["n"] >= enough]
    return max(eligible, key=lambda row: (row["win_rate"], row["uniform_shift"] or 0))["method"] if eligible else None


def _confirm(audit: Audit, head: Method, used: int) -> dict[str, Any]:
    """The gating checks, under the policy's thresholds, on the examples after the first `used`."""
    sample, audited, gates = audit.sample, len(audit.sample.drawn), (erasure.CHECK, permutation.CHECK)
    skipped = {check.name: {head.name: cause} for check in gates if (cause := check.unmet(audit, head))}
    checks, end = (
        [check for check in gates if check.name not in skipped],
        used + max(FRESH_EXAMPLES, audit.policy.min_examples),
    )

    def cost(group: Sequence[Example]) -> float:
        return sum(check.cost(audit.traits, each, [head]) for check in checks for each in group)

    try:
        with audit.meter.stage(INFO.name):
            sample.draw_to(end, audit.probe)
        if not (fresh := sample.drawn[used:end]):
            return _unconfirmed("the data has no other examples")
        audit.meter.progress.begin(f"Confirming {head.name} on {len(fresh)} fresh examples", cost(fresh))
        found = list(_in_groups(audit, fresh, cost, lambda group: _checked(audit, group, [head], checks)))
    except OutOfTime:
        return _unconfirmed("the time limit came first")
    finally:
        sample.put_back(audited)
    names = tuple(check.name for check in gates)
    design = Design(
        methods=(head.name,),
        checks=names,
        rounds=(len(fresh),),
        skipped=skipped,
        score_output=audit.traits.task.is_score,
        doubts=(),
        estimates=(),
    )
    judge = Judge(audit.definitions, audit.policy.model_copy(update={"require": (head.name,), "checks": names}))
    summary = judge.summarise((each for own in found for each in own), design)
    rows = [result.as_row() for result in summary if result.required or result.path == "erasure.win_rate"]
    return {"examples": len(found), "verdict": summary.verdict, "reason": None, "summary": rows}


def _unconfirmed(reason: str) -> dict[str, Any]:
    return {"examples": 0, "verdict": "inconclusive", "reason": reason, "summary": []}


CHECK = Check(
    INFO,
    before=_refuse_without_heads,
    after=_audit_heads,
    by_default=lambda audit: False,
    always=lambda audit: audit.settings.heads,
)
