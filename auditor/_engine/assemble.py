"""Assembles the report of a finished audit."""

import platform
import sys
from collections import Counter
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

import pyarrow as pa

from auditor._checks.heads import HeadsAudit
from auditor._core.model import Example
from auditor._core.outputs import is_score, log_odds
from auditor._core.probe import Probe
from auditor._core.sample import Sample
from auditor._data import Record
from auditor._engine.accuracy import Accuracy, measure_accuracy
from auditor._engine.rounds import Outcome
from auditor._engine.runner import Runner
from auditor._engine.sources import Inputs
from auditor._engine.survey import Survey
from auditor._methods import grouping_notes
from auditor._models.loaded import LoadedModel
from auditor._report.report import PREDICTIONS, Report, table
from auditor._results.baseline import Baseline, inputs_fingerprint
from auditor._results.judge import overall_verdict
from auditor._util.version import __version__

_ROWS_NAMED = 10


def make_report(
    inputs: Inputs,
    loaded: LoadedModel,
    sample: Sample,
    runner: Runner,
    survey: Survey,
    outcome: Outcome,
    heads: HeadsAudit | None,
    device: str,
    from_files: bool,
) -> Report:
    settings, dataset, heatmaps, baseline = inputs.settings, inputs.dataset, inputs.heatmaps, inputs.baseline
    probe, provenance = runner.probe, loaded.provenance
    design, summary = outcome.design, outcome.summary
    records = [example.record for example in (*sample.drawn, *sample.waiting)]
    accuracy = measure_accuracy(sample.drawn, records, dataset.fields.label, probe.traits)
    if "questions" in survey.estimates.facts:
        accuracy = Accuracy()
    counts = sample.counts()
    data_notes = [*dataset.notes, *accuracy.notes]
    run = {
        "verdict": overall_verdict(summary),
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "model": {"name": provenance.name, "kind": provenance.kind, "task": probe.traits.task}
        | {"labels": list(probe.traits.labels), "tokenizer_sha256": loaded.encoder.sha256}
        | {"loader_sha256": None, "hub_revision": None, **provenance.facts},
        "data": {"name": dataset.name, "sha256": dataset.sha256, "format": dataset.format}
        | {"fields": asdict(dataset.fields), "attributions_sha256": heatmaps.sha256 if heatmaps else None}
        | {"fingerprint": inputs_fingerprint(inputs.first_page), "notes": data_notes, "private_notes": []}
        | {"variables_sha256": dataset.variables_sha256},
        "settings": {name: list(v) if isinstance(v, tuple) else v for name, v in asdict(settings).items()},
        "used": {
            "hide": probe.traits.hide,
            "device": device,
            "score_spread": probe.score_spread,
            "from_files": from_files,
            "samples": runner.resampler.samples if runner.resampler else None,
            "stochastic": bool(probe.traits.samples),
        },
        "policy": inputs.policy.as_json(),
        "baseline": baseline.as_json() if baseline else None,
        "design": asdict(design),
        "sample": counts
        | {"predicted": dict(Counter(example.prediction for example in sample.drawn)) if probe.traits.labels else {}}
        | {"accuracy": accuracy.value, "labelled": accuracy.labelled},
        "survey": survey.estimates.facts,
        "warnings": [
            *(f"{doubt.text[0].upper()}{doubt.text[1:]}." for doubt in design.doubts),
            *(*outcome.warnings, *provenance.warnings),
            *(*survey.warnings, *_warnings(sample, runner)),
        ],
        "notes": [
            *data_notes,
            *provenance.notes,
            *survey.account.notes,
            *grouping_notes(sample.drawn, design.methods, probe.traits),
            *(_baseline_notes(baseline, sample) if baseline else ()),
        ],
        "heads": heads.facts if heads else None,
        "versions": _versions(),
        "stages": {name: dict(stage) for name, stage in runner.stages.items()},
    }
    examples = [_audited(example, probe, accuracy) for example in sample.drawn]
    examples += [_record(record, accuracy) | {"skipped": reason} for record, reason in sample.skipped]
    found = vars(runner.findings) | {"curves": [*runner.findings.curves, *survey.estimates.curves]}
    findings = {name: table(name, rows) for name, rows in found.items()}
    return Report(
        table("summary", summary),
        table("examples", examples),
        **findings,
        run=run,
        heads=heads.table if heads else None,
        predictions=pa.Table.from_pylist(survey.account.table, PREDICTIONS) if survey.account.table else None,
    )


def _record(record: Record, accuracy: Accuracy) -> dict[str, Any]:
    text = record.shown_text
    known = {"row": record.row, "id": record.id, "key": record.key, "text": text, "pair": record.pair}
    return known | {"label": accuracy.name_of(record.label), "copies": record.copies, "truncated": False}


def _audited(example: Example, probe: Probe, accuracy: Accuracy) -> dict[str, Any]:
    logits = probe.reference(example)
    start, end = example.target_span or (None, None)
    return _record(example.record, accuracy) | {
        "prediction": example.prediction,
        "probability": None if is_score(logits) else float(log_odds(logits, example.target).sigmoid()),
        "units": len(example.units),
        "truncated": example.truncated,
        "target_start": start,
        "target_end": end,
    }


def _warnings(sample: Sample, runner: Runner) -> list[str]:
    warnings = [
        f"{method} gave scores that are not finite on {count} examples, which are left out of its results."
        for method, count in runner.not_finite.items()
    ]
    if rows := sorted(sample.failures):
        named = ", ".join(map(str, rows[:_ROWS_NAMED])) + (", ..." if len(rows) > _ROWS_NAMED else "")
        skipped = f"row {named}, which was" if len(rows) == 1 else f"{len(rows):,} records (rows {named}), which were"
        warnings.append(f"The model fails on {skipped} skipped. {sample.failures[rows[0]]}")
    return warnings


def _baseline_notes(baseline: Baseline, sample: Sample) -> list[str]:
    notes = []
    if missing := len(baseline.keys - {example.record.key for example in sample.drawn}):
        notes.append(f"{missing:,} of the baseline's {len(baseline.keys):,} examples were not audited this time.")
    if (version := baseline.run["versions"]["auditor"]) != __version__:
        notes.append(f"The baseline was measured by auditor {version}, so part of any change may be the auditor's.")
    return notes


def _versions() -> dict[str, str]:
    used = [name for name in ("torch", "transformers", "captum", "numpy", "scipy", "pyarrow") if name in sys.modules]
    return {"auditor": __version__, "python": platform.python_version()} | {
        name: metadata.version(name) for name in used
    }
