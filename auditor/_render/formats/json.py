"""For a program."""

import json
from dataclasses import asdict
from typing import Any

from auditor._render.heatmaps import Explanation
from auditor._render.sections.audit import Account, Overview
from auditor._render.sections.batch import Batch
from auditor._render.sections.checkpoints import Audited, Checkpoint
from auditor._render.sections.notes import public_notes
from auditor._render.sections.phrases import name_of


def of_audit(account: Account) -> str:
    overview, info = account.overview, account.results.info
    return _dumped(
        {
            "verdict": info.verdict,
            "exit_code": account.results.exit_code,
            "reason": " ".join(overview.headline.reasons),
            "warnings": overview.headline.warnings,
            "notes": public_notes(info),
            **_stored(overview, "time", "judged_again"),
            "model": overview.model,
            "data": overview.data,
            **_provenance(overview),
            "hub_revision": info.model.hub_revision,
            **_stored(overview, "versions", "settings", "policy", "baseline", "heads", "sample"),
            **_costs(overview),
            "summary": _summary(overview),
            "slices": [] if (slices := account.results.slices) is None else slices.to_pylist(),
            "witnesses": [each.figures for each in overview.headline.witnesses],
        }
    )


def of_batch(batch: Batch) -> str:
    changes = [
        {"method": change.after.method, "measure": name_of(change.after), "since": change.since, "at": change.at}
        | {"before": change.before.value, "after": change.after.value}
        for change in batch.changes
    ]
    ranks = {name: rank for name, (rank, _) in batch.lineup.places.items()}
    checkpoints = [_checkpoint(each) | {"rank": ranks.get(each.name)} for each in batch.checkpoints]
    return _dumped(
        {"verdict": batch.verdict, "warnings": batch.warnings, "best": batch.best, "copies": batch.copies}
        | {"changes": changes, "checkpoints": checkpoints}
    )


def of_explanation(explanation: Explanation) -> str:
    content = {name: value for name, value in vars(explanation).items() if name not in ("heads", "predicts_text")}
    content["statements"] = [asdict(statement) for statement in explanation.statements]
    return _dumped(content | {"heatmaps": [asdict(heatmap) for heatmap in explanation.heatmaps]})


def _checkpoint(each: Checkpoint) -> dict[str, Any]:
    entry: dict[str, Any] = {"checkpoint": each.name, "verdict": each.verdict, "reason": each.reason}
    if not isinstance(each, Audited):
        return entry | {"warnings": [], "accuracy": None, "best_method": None, "summary": []}
    return entry | {
        "warnings": each.overview.headline.warnings,
        "accuracy": each.accuracy,
        "quality": each.quality and {key: getattr(each.quality, key) for key in ("name", "value", "low", "high", "n")},
        "best_method": each.overview.headline.recommended.chosen,
        **_costs(each.overview),
        **_stored(each.overview, "sample", "policy", "time", "versions"),
        **_provenance(each.overview),
        "summary": _summary(each.overview),
    }


def _stored(overview: Overview, *keys: str) -> dict[str, Any]:
    return {key: overview.stored[key] for key in keys}


def _costs(overview: Overview) -> dict[str, Any]:
    costs = overview.stored["costs"]
    return {} if costs is None else {"costs": costs, "recommended": asdict(overview.headline.recommended)}


def _provenance(overview: Overview) -> dict[str, Any]:
    return {"sha256": overview.hashes, **({"plugins": overview.plugins} if overview.plugins else {})}


def _summary(overview: Overview) -> list[dict[str, Any]]:
    return [row.result.as_row() for row in overview.rows]


def _dumped(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=2, allow_nan=False)
