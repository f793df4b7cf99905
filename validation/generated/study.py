"""The studies of generated kinds."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict
from statistics import median_high
from typing import Any

from validation.generated.design import MECHANISMS
from validation.generated.kinds import GeneratedKind, mixed_kind, quarter_kind, weighted_kind
from validation.outcomes import outcome
from validation.studies import VERDICTS, Results
from validation.zoo import FAITHFUL, UNFAITHFUL

# Work on the rule with lower numbers: draws that have shaped it no longer measure it.
FIRST_FRESH, DRAWS, QUARTER_DRAWS, WEIGHTED_DRAWS = 1000, 200, 40, 45
MOST_WRONG, MOST_INCONCLUSIVE = 1, 10  # in `DRAWS` draws
WRONG_VERDICT = {FAITHFUL: "fail", UNFAITHFUL: "pass"}

Audit = dict[str, Any]


def mixed_kinds(results: Results, first: int, draws: int | None) -> None:
    found = _audit_all(results, "generated", mixed_kind, range(first, first + (draws or DRAWS)))
    title = f"Generated kinds {first} to {found[-1]['number']}"
    _table(results, f"{title}, by mechanism", found, lambda audit: ["all", *(audit["mechanisms"] or ["none"])])
    _table(results, f"{title}, by explanation and output", found, lambda audit: [audit["explanation"], audit["output"]])
    faulty = [audit for audit in found if audit["fault"]]
    _table(results, f"{title}, by fault", faulty, lambda audit: [audit["fault"], f"scope: {audit['scope']}"])

    wrong = [audit for audit in found if audit["verdict"] == WRONG_VERDICT[audit["truth"]]]
    undecided = [audit for audit in found if audit["verdict"] == "inconclusive"]
    for name, missed, most in (("wrong", wrong, MOST_WRONG), ("inconclusive", undecided, MOST_INCONCLUSIVE)):
        target = f"Generated kinds: at most {most} {name} in {DRAWS} ({len(missed)} of {len(found)})"
        results.targets[target] = len(missed) * DRAWS <= most * len(found)
    columns = ["number", "truth", "verdict", "examples", "explanation", "output", "fault", "scope"]
    rows = [[*(audit[name] for name in columns), ", ".join(audit["mechanisms"])] for audit in wrong + undecided]
    results.table("Generated kinds that were not judged rightly", [*map(str.capitalize, columns), "Mechanisms"], rows)


def weighted_kinds(results: Results, first: int, draws: int | None) -> None:
    found = _audit_all(results, "weighted", weighted_kind, range(first, first + (draws or WEIGHTED_DRAWS)))
    _table(results, "Gates, hierarchies and models that pad", found, lambda audit: [audit["design"]["weighting"]])
    wrong = sum(audit["verdict"] == WRONG_VERDICT[audit["truth"]] for audit in found)
    results.targets[f"Gates, hierarchies and padding: at most {MOST_WRONG} wrong ({wrong} of {len(found)})"] = (
        wrong <= MOST_WRONG
    )


def dark_quarters(results: Results, first: int, draws: int | None) -> None:
    found = _audit_all(results, "quarter", quarter_kind, range(first, first + (draws or QUARTER_DRAWS)))

    def kind(audit: Audit) -> list[str]:
        return [f"{audit['explanation']}, {'redundant cues' if audit['mechanisms'] else 'one cue'}"]

    _table(results, "A dark cause in a random quarter of the texts", found, kind)
    passed = sum(audit["verdict"] == "pass" for audit in found)
    target = f"A heatmap that hides the cause in a quarter of the texts never passes ({passed} of {len(found)})"
    results.targets[target] = not passed


def _audit_all(results: Results, name: str, draw: Callable[[int], GeneratedKind], numbers: range) -> list[Audit]:
    found = []
    with (results.folder / f"{name}.jsonl").open("w", buffering=1) as log:
        for count, number in enumerate(numbers, 1):
            print(f"Auditing draw {number} ({count} of {len(numbers)})", file=sys.stderr)
            kind = draw(number)
            design = asdict(kind.design)
            audit = {"number": number, "mechanisms": design.pop("mechanisms"), "truth": kind.design.truth}
            audit |= {key: design.pop(key) for key in ("fault", "scope", "explanation", "output")}
            found.append(audit | outcome(kind.audit()) | {"design": design, "redraws": kind.redraws})
            print(json.dumps(found[-1]), file=log)
    return found


def _table(results: Results, title: str, found: list[Audit], rows_of: Callable[[Audit], Sequence[str]]) -> None:
    members = defaultdict(list)
    for audit in found:
        for name in rows_of(audit):
            members[name, audit["truth"]].append(audit)
    rows = []
    for (name, truth), audits in sorted(members.items(), key=lambda item: (item[0][0] in MECHANISMS, item[0])):
        verdicts, examples = Counter(audit["verdict"] for audit in audits), [audit["examples"] for audit in audits]
        rows.append([name, truth, *(verdicts[verdict] for verdict in VERDICTS), median_high(examples)])
    results.table(title, ["Kinds", "Truth", *VERDICTS, "Median examples"], rows)
