"""Turns missed causes into edits that anyone can replay. Each is confirmed by running the edited record afresh."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
import torch

from auditor._checks.decisive import overturning
from auditor._core.audit import Audit
from auditor._core.findings import Miss
from auditor._core.probe import Probe
from auditor._util.failures import ModelFailed

MOST_OF_REQUIRED, MOST_OF_OTHERS = 20, 3
_TEXT, _REAL, _WHOLES = pa.string(), pa.float64(), pa.list_(pa.int64())
_SCHEMA = pa.schema(
    {"row": pa.int64(), "method": _TEXT, "segments": _WHOLES, "starts": _WHOLES, "ends": _WHOLES, "removed": _TEXT}
    | dict.fromkeys(("text", "pair", "edited_text", "edited_pair", "prediction", "prediction_after"), _TEXT)
    | {"probability": _REAL, "probability_after": _REAL, "insertions": pa.list_(_TEXT), "target": pa.int64()}
)


def witnesses(audit: Audit, misses: Sequence[Miss], first_rows: Collection[int]) -> pa.Table:
    """Those in `first_rows` come first, and then those whose prediction changes."""
    tried: Counter[str] = Counter()
    found: list[dict[str, Any]] = []
    replayed = audit.shared(_replayed)
    with audit.meter.stage("witnesses"):
        for miss in sorted(misses, key=lambda miss: (miss.example.record.row not in first_rows, len(miss.units))):
            is_required = miss.method in audit.policy.require
            most = (
                MOST_OF_REQUIRED if is_required else 0 if miss.method in audit.definitions.controls else MOST_OF_OTHERS
            )
            if tried[miss.method] < most:
                tried[miss.method] += 1
                if (edit := (miss.example.record.row, miss.example.target, *miss.units)) not in replayed:
                    replayed[edit] = None
                    with suppress(ModelFailed):
                        replayed[edit] = _confirmed(audit.probe, miss)
                found += [witness | {"method": miss.method}] if (witness := replayed[edit]) else []
    found.sort(key=lambda each: (each["row"] not in first_rows, each["prediction"] == each["prediction_after"]))
    return pa.Table.from_pylist([*found, *audit.findings.witnesses], _SCHEMA)


def _replayed(_: Audit) -> dict[tuple[Any, ...], dict[str, Any] | None]:
    """Several methods may miss one cause, and a report may be made more than once."""
    return {}


def _confirmed(probe: Probe, miss: Miss) -> dict[str, Any] | None:
    example, task = miss.example, probe.traits.task
    record = probe.traits.kind.without(example, miss.units)
    edited = probe.traits.kind.read(record, probe.limit)
    if not edited.is_readable:
        return None
    prediction, probability = task.prediction_for(edited, probe), None
    if task.per_position:  # the target stood at a place in the whole text, so only an answer can be compared
        if not task.predicts_text or prediction == example.target.prediction:
            return None
    else:
        after = probe.target_on(example, [record])
        shift, margin = after - float(example.target.value(probe.reference(example))), probe.margin(example)
        if not overturning(shift, margin).all():
            return None
        if task.labels and (side := example.target.prediction) not in task.labels:  # a label's absence
            label = task.labels[example.target.column]
            prediction = label if prediction == label or (margin or 0) + shift[0] < 0 else side
        probability = None if task.is_score else example.target.probability_at(torch.from_numpy(after))
    units = [example.units[number] for number in miss.units]
    return {
        "row": example.record.row,
        **{f"{name}s": [getattr(unit, name) for unit in units] for name in ("segment", "start", "end")},
        "removed": " ".join(unit.text for unit in units),
        "text": example.record.shown_text,
        "pair": example.record.pair,
        "edited_text": record.shown_text,
        "edited_pair": record.pair,
        "target": example.target.number,
        "prediction": example.target.wording,
        "prediction_after": prediction,
        "probability": probe.probability(example),
        "probability_after": probability,
    }
