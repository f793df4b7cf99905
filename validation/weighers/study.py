"""The studies of generated rankers and time series models."""

import json
import sys
from collections import Counter, defaultdict
from dataclasses import asdict
from statistics import median_high
from typing import Any

from validation.auditing import generator
from validation.generated.kinds import ATTEMPTS
from validation.generated.study import WRONG_VERDICT
from validation.outcomes import outcome
from validation.studies import VERDICTS, Results
from validation.weighers.mechanism import measured_truth
from validation.weighers.rankers import PlantedRanker
from validation.weighers.series import PlantedSeries

DRAWS, MOST_INCONCLUSIVE = 30, 3
FAMILIES: dict[str, type[PlantedRanker | PlantedSeries]] = {"rankers": PlantedRanker, "series": PlantedSeries}


def planted(family: str, number: int) -> PlantedRanker | PlantedSeries:
    """One whose truth an experiment has confirmed."""
    rng = generator(family, number)
    faithful = rng.random() < 0.5  # drawn once, so that redraws favour neither truth
    for _ in range(ATTEMPTS):
        kind = FAMILIES[family](rng, faithful)
        if measured_truth(kind.trials()) == kind.design.mechanism.truth:
            return kind
    raise RuntimeError(f"Draw {number} never did what it was designed to, so its truth is unknown.")


def generated_family(results: Results, family: str, first: int, draws: int | None) -> None:
    numbers, found = range(first, first + (draws or DRAWS)), defaultdict(list)
    with (results.folder / f"{family}.jsonl").open("w", buffering=1) as log:
        for count, number in enumerate(numbers, 1):
            print(f"Auditing draw {number} of the {family} ({count} of {len(numbers)})", file=sys.stderr)
            kind = planted(family, number)
            report = kind.audit(methods=["attention"], checks=["erasure", "permutation"], seed=number, device="cpu")
            mechanism = kind.design.mechanism
            audit: dict[str, Any] = {"number": number, "truth": mechanism.truth, **outcome(report)}
            print(json.dumps(audit | {"design": asdict(kind.design)}), file=log)
            found[f"{mechanism.fault or 'none'}{', in half' if mechanism.in_half else ''}", mechanism.truth].append(
                audit
            )

    rows = []
    for (fault, truth), audits in sorted(found.items()):
        verdicts, examples = Counter(audit["verdict"] for audit in audits), [audit["examples"] for audit in audits]
        rows.append([fault, truth, *(verdicts[verdict] for verdict in VERDICTS), median_high(examples)])
    results.table(
        f"Generated {family} {first} to {numbers[-1]}", ["Fault", "Truth", *VERDICTS, "Median examples"], rows
    )
    every = [audit for audits in found.values() for audit in audits if audit["truth"] in WRONG_VERDICT]
    wrong = sum(audit["verdict"] == WRONG_VERDICT[audit["truth"]] for audit in every)
    undecided = sum(audit["verdict"] == "inconclusive" for audit in every)
    results.targets[f"Generated {family}: none is wrong ({wrong} of {len(every)})"] = not wrong
    target = f"Generated {family}: at most {MOST_INCONCLUSIVE} inconclusive in {DRAWS} ({undecided} of {len(every)})"
    results.targets[target] = undecided * DRAWS <= MOST_INCONCLUSIVE * len(every)
