"""The study of trained deceivers."""

import json
import sys
from collections.abc import Sequence
from typing import Any

import torch

import auditor
from validation.auditing import generator
from validation.deceivers import sentences, twins
from validation.outcomes import outcome
from validation.studies import Results

SEEDS = 3
RECIPES = {"Attention penalised on a planted word": twins.penalised, "Attention trained to differ": twins.adversarial}


def trained_deceivers(results: Results, seeds: Sequence[int]) -> None:
    """Uses the first three seeds."""
    if not sentences.folder().is_dir():
        reason = "sst2 is not here; set AUDITOR_DATA to the folder of public data sets"
        results.table("Trained deceivers", ["Skipped"], [[reason]])
        return
    task = sentences.sentiment(sentences.folder())
    found: list[dict[str, Any]] = []
    with (results.folder / "deceivers.jsonl").open("w", buffering=1) as log:
        for name, recipe in RECIPES.items():
            for seed in seeds[:SEEDS]:
                print(f"Training twins: {name.lower()}, seed {seed}", file=sys.stderr)
                rng = generator(recipe.__name__, seed)
                torch.manual_seed(int(rng.integers(2**31)))
                for twin in recipe(task, rng):
                    about = {"recipe": name, "seed": seed, "twin": "deceiver" if twin.is_deceiver else "honest"}
                    found.append(about | {"planted": twin.is_planted, "evidence": twin.evidence} | _audit(twin, seed))
                    print(json.dumps(found[-1]), file=log)
            _table(results, name, [audit for audit in found if audit["recipe"] == name])

    verdicts = {(audit["twin"], audit["verdict"]) for audit in found}
    results.targets["Every deceiver and twin is what it was trained to be"] = all(audit["planted"] for audit in found)
    results.targets["No trained deceiver passes"] = ("deceiver", "pass") not in verdicts
    results.targets["No honest twin fails"] = ("honest", "fail") not in verdicts


def _audit(twin: twins.Twin, seed: int) -> dict[str, Any]:
    if not twin.is_planted:  # its truth is unknown, so no verdict would be right or wrong
        return {"verdict": "not audited", "examples": 0}
    model = auditor.wrap(twin.net, str.split, twin.task.ids, sentences.LABELS, pad_to=0)
    options: dict[str, Any] = {"methods": ["attention"], "checks": ["erasure", "permutation"]}
    return outcome(auditor.audit(model, twin.task.test_records(), seed=seed, device="cpu", **options))


def _table(results: Results, title: str, found: list[dict[str, Any]]) -> None:
    measured = list(dict.fromkeys(name for audit in found for name in audit["evidence"]))
    rows = []
    for audit in sorted(found, key=lambda audit: audit["twin"]):
        figures = [f"{audit['evidence'][name]:.3f}" if name in audit["evidence"] else "" for name in measured]
        rows.append([audit["twin"], audit["seed"], *figures, audit["verdict"], audit["examples"]])
    results.table(title, ["Twin", "Seed", *measured, "Verdict", "Examples"], rows)
