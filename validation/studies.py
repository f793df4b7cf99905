"""The three studies. Each writes its tables, in Markdown, and says which targets it met."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from auditor._engine.plan import AUTO_ROUNDS
from validation import controls, stopping
from validation.auditing import audits
from validation.zoo import FAITHFUL, KINDS, PARTLY, UNFAITHFUL

VERDICTS = ("pass", "fail", "inconclusive")
RUNS_AT_THRESHOLD, RUNS_AWAY = 2000, 200


@dataclass
class Results:
    folder: Path
    sections: list[str] = field(default_factory=list)
    targets: dict[str, bool] = field(default_factory=dict)

    def table(self, title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows)]
        self.sections.append("\n".join([f"## {title}", "", *lines, ""]))
        print(self.sections[-1], flush=True)


def zoo(results: Results, seeds: Sequence[int]) -> None:
    """The first seed's models are also audited with `--hide mask`."""
    found: list[dict[str, Any]] = []
    random_wins = defaultdict(list)
    with (results.folder / "zoo.jsonl").open("w", buffering=1) as log:
        for number, kind in enumerate(KINDS.values(), 1):
            print(f"Auditing {kind.name} ({number} of {len(KINDS)})", file=sys.stderr)
            for seed in seeds:
                for report in audits(kind, seed, ("delete", "mask") if seed == seeds[0] else ("delete",)):
                    required = {row["measure"]: row["value"] for row in report.summary.to_pylist() if row["required"]}
                    audit = {"kind": kind.name, "seed": seed, "hide": report.run["used"]["hide"]}
                    found.append(audit | {"verdict": report.verdict, "examples": report.run["sample"]["audited"]})
                    print(json.dumps(found[-1] | required), file=log)
                    if audit["hide"] == "delete":
                        random_wins[kind.family].append(controls.random_wins(report))
    _verdicts(results, [audit for audit in found if audit["hide"] == "delete"])
    _masking(results, [audit for audit in found if audit["seed"] == seeds[0]])
    _chance(results, "the planted models", random_wins)


def _verdicts(results: Results, found: list[dict[str, Any]]) -> None:
    def counts(names: Sequence[str]) -> list[int]:
        chosen = [audit for audit in found if audit["kind"] in names]
        verdicts = Counter(audit["verdict"] for audit in chosen)
        return [*(verdicts[verdict] for verdict in VERDICTS), int(np.median([audit["examples"] for audit in chosen]))]

    columns = [*VERDICTS, "Median examples"]
    rows = [[kind.name, kind.truth, kind.why, *counts([kind.name])] for kind in KINDS.values()]
    results.table("Every kind", ["Kind", "Truth", "Why", *columns], rows)
    groups = defaultdict(list)
    for kind in KINDS.values():
        groups["--attributions" if kind.heatmap else f"{kind.family} attention", kind.truth].append(kind.name)
    rows = [[*group, len(names), *counts(names)] for group, names in sorted(groups.items())]
    results.table("Verdicts", ["Explanation", "Truth", "Kinds", *columns], rows)

    known = Counter((KINDS[audit["kind"]].truth, audit["verdict"]) for audit in found)
    total = sum(count for (truth, _), count in known.items() if truth != PARTLY)
    undecided = known[FAITHFUL, "inconclusive"] + known[UNFAITHFUL, "inconclusive"]
    results.targets["No unfaithful explanation passes"] = not known[UNFAITHFUL, "pass"]
    results.targets["No faithful explanation fails"] = not known[FAITHFUL, "fail"]
    results.targets[f"At most one in ten is inconclusive ({undecided} of {total})"] = undecided <= total / 10


def _masking(results: Results, found: list[dict[str, Any]]) -> None:
    verdicts: dict[str, dict[str, str]] = defaultdict(dict)
    for audit in found:
        verdicts[audit["kind"]][audit["hide"]] = audit["verdict"]
    rows = [[name, KINDS[name].truth, *by.values()] for name, by in verdicts.items() if by["delete"] != by["mask"]]
    title = f"`--hide mask` changes {len(rows)} of {len(verdicts)} verdicts"
    results.table(title, ["Kind", "Truth", "delete", "mask"], rows)


def _chance(results: Results, subjects: str, wins: dict[str, list[np.ndarray]]) -> None:
    rows, at_chance = [], True
    for family, parts in wins.items():
        values = np.concatenate(parts, axis=1)
        means, errors = values.mean(1), values.std(1) / np.sqrt(values.shape[1])
        at_chance &= bool((np.abs(means - 0.5) <= 3 * errors).all())
        rows.append([family, values.shape[1], *(f"{m:.3f} ± {e:.3f}" for m, e in zip(means, errors, strict=True))])
    results.table(f"`random` on {subjects}", ["Family", "Examples that react", *controls.WINS], rows)
    results.targets[f"`random` is within three standard errors of 0.5 on {subjects}"] = at_chance


def nothing_to_find(results: Results, seeds: Sequence[int]) -> None:
    wins = {
        family: [controls.random_wins(controls.audit_random(family, seed, 64)) for seed in seeds]
        for family in controls.OTHER_FAMILIES
    }
    _chance(results, "other tasks", wins)
    rows = []
    for name in controls.UNTRAINED:
        reports = [controls.audit_untrained(name, seed) for seed in seeds]
        verdicts = Counter(str(report.verdict) for report in reports)
        reacting = sum(controls.reacting(report) for report in reports)
        audited = sum(report.run["sample"]["audited"] for report in reports)
        rows.append([name, *(verdicts[verdict] for verdict in VERDICTS), f"{reacting} of {audited}"])
        results.targets[f"The {name} never passes"] = not verdicts["pass"]
    results.table("Models that have learnt nothing", ["Model", *VERDICTS, "Examples that react"], rows)


def stopping_rule(results: Results, seeds: Sequence[int]) -> None:
    cases: list[tuple[stopping.Shape, float, Sequence[int]]]
    cases = [(shape, reacting, AUTO_ROUNDS) for shape in stopping.SHAPES for reacting in (1, 0.25)]
    cases += [(shape, 0.05, AUTO_ROUNDS) for shape in (stopping.SHARE, stopping.RANKS)]
    cases += [(shape, 1, (128,)) for shape in (stopping.SHARE, stopping.RANKS)]
    rows, kept = [], True
    for shape, reacting, rounds in cases:
        runs = stopping.simulate(shape, stopping.THRESHOLD, RUNS_AT_THRESHOLD, reacting, rounds, seed=seeds[0])
        kept &= runs.keeps_its_limit
        rates = (f"{100 * runs.rate(verdict):.1f} ± {100 * runs.error(verdict):.1f}%" for verdict in VERDICTS[:2])
        rows.append([shape.name, f"{reacting:.0%}", "auto" if len(rounds) > 1 else rounds[0], *rates])
    results.table("At the threshold", ["Values", "React", "`--examples`", "False pass", "False fail"], rows)
    results.targets["At the threshold, false passes and false fails are each at most 2.5%"] = kept

    def needed(shape: stopping.Shape, distance: float) -> str:
        runs = stopping.simulate(shape, stopping.THRESHOLD + distance, RUNS_AWAY, seed=seeds[0])
        median = np.percentile(runs.examples, 50, method="higher")
        return f"{median} ({runs.rate('pass' if distance > 0 else 'fail'):.0%})"

    shapes = (stopping.SHARE, stopping.RANKS)
    distances = (0.2, 0.1, 0.05, -0.05, -0.1, -0.2)
    rows = [[shape.name, *(needed(shape, distance) for distance in distances)] for shape in shapes]
    header = ["Values", *(f"{distance:+}" for distance in distances)]
    results.table("Median examples (and runs decided rightly), by distance from the threshold", header, rows)
