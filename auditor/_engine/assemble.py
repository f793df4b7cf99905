"""Assembles the report of a finished audit."""

import platform
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from importlib import metadata
from typing import Any

from pydantic import TypeAdapter

from auditor._config.definitions import Definitions
from auditor._config.settings import EXPLAINED
from auditor._core.audit import Audit
from auditor._core.example import Example
from auditor._core.probe import Probe
from auditor._data import Record
from auditor._data.heatmaps import sha256_of_all
from auditor._engine.accuracy import Accuracy, measure_accuracy
from auditor._engine.costs import can_be_fitted
from auditor._engine.preparing import Prepared
from auditor._engine.standing import Round
from auditor._report.report import Report
from auditor._results.baseline import inputs_fingerprint
from auditor._results.design import Doubt
from auditor._results.folder import FORMAT
from auditor._results.results import measurements_table, summary_table, table
from auditor._results.run import FORMAT_VERSION, Costs, Terms, Used
from auditor._util.version import __version__

_ROWS_NAMED = 10


def make_report(
    audit: Audit, last: Round, ready: Prepared, costs: Costs, plugins: Mapping[str, str | None], from_files: bool
) -> Report:
    sample, findings, accuracy = audit.sample, audit.findings, measure_accuracy(audit)
    task, kind, provenance = audit.traits.task, audit.traits.kind, ready.provenance
    dataset, heatmaps, baseline = audit.sources.dataset, audit.sources.heatmaps, audit.sources.baseline
    data_notes = [*dataset.notes, *filter(None, [accuracy.note])]
    terms = Terms(
        kind.nouns, kind.hidings[audit.traits.hide], len(kind.hidings) > 1, bool(task.labels), task.predicts_text
    )
    used = Used(
        hide=audit.traits.hide,
        device=str(ready.device),
        score_spread=audit.probe.score_spread,
        from_files=from_files,
        samples=audit.resampler.samples if audit.resampler else None,
        stochastic=bool(audit.traits.samples),
        speedups=audit.traits.speedups,
        precision=_precision(audit),
        explained=None if sample.segment is None else EXPLAINED[sample.segment],
        can_fit=can_be_fitted(audit),
    )
    predicted = Counter(example.target.prediction for example in sample.drawn) if terms.predicts_class else {}
    has_passed = last.summary.verdict == "pass"  # what could only withhold a fail is then no warning
    on_fails = [_sentence(doubt) for doubt in last.design.doubts if doubt.fails_on and doubt.method is None]
    run = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "verdict": last.summary.verdict,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "model": {"name": provenance.name, "kind": provenance.kind, "task": task.name, "labels": list(task.labels)}
        | {"tokenizer_sha256": kind.sha256, "loader_sha256": None, "hub_revision": None, **provenance.facts},
        "data": {"name": dataset.name, "sha256": dataset.sha256, "format": dataset.format}
        | {"fields": asdict(dataset.fields), "attributions_sha256": sha256_of_all(heatmaps)}
        | {"fingerprint": inputs_fingerprint(audit.sources.first_page), "notes": data_notes, "private_notes": []}
        | {"variables_sha256": dataset.variables_sha256}
        | ({"given": list(audit.sources.given)} if audit.sources.given else {}),
        "settings": audit.settings.model_dump(mode="json"),
        "used": used.model_dump(mode="json"),
        "policy": audit.policy.model_dump(mode="json"),
        "plugins": dict(plugins),
        "baseline": baseline.facts.model_dump() if baseline else None,
        "sample": sample.counts()
        | {"predicted": dict(predicted), "accuracy": accuracy.value, "labelled": accuracy.labelled},
        "warnings": [*_doubts(last, len(sample.drawn)), *provenance.warnings, *findings.warnings, *_losses(audit)]
        + ([] if has_passed else on_fails),
        "notes": [*data_notes, *provenance.notes, *findings.notes, *(on_fails if has_passed else [])],
        "heads": None,
        **findings.facts,
        "versions": _versions(),
        "stages": {name: dict(stage) for name, stage in audit.meter.stages.items()},
        "costs": costs.model_dump(mode="json"),
        "design": last.design.model_dump(mode="json"),
        "causes": last.summary.cause_codes(),
        "terms": asdict(terms),
        "definitions": TypeAdapter(Definitions).dump_python(audit.definitions, mode="json"),
    }
    examples = [_audited(example, audit.probe, accuracy) for example in sample.drawn]
    examples += [_record(record, accuracy) | {"skipped": str(cause)} for record, cause in sample.skipped]
    return Report(
        summary_table(last.summary),
        table("examples", examples),
        measurements_table(findings.measurements),
        table("attributions", findings.attributions),
        table("curves", findings.curves),
        run,
        findings.tables,
    )


def _precision(audit: Audit) -> str:
    """A lower one may have passed its trial and then found no row to run."""
    has_run = any(stage.get("rough_tokens") for name, stage in audit.meter.stages.items() if name != "precision")
    return audit.probe.rough.traits.precision if audit.probe.rough and has_run else "float32"


def _record(record: Record, accuracy: Accuracy) -> dict[str, Any]:
    known = {"row": record.row, "id": record.id, "key": record.key, "text": record.shown_text, "pair": record.pair}
    return known | {"label": accuracy.name_of(record.label), "copies": record.copies, "truncated": False}


def _audited(example: Example, probe: Probe, accuracy: Accuracy) -> dict[str, Any]:
    start, end = example.target.span or (None, None)
    return _record(example.record, accuracy) | {
        "prediction": example.target.prediction,
        "probability": probe.probability(example),
        "units": len(example.units),
        "truncated": example.truncated,
        "target_start": start,
        "target_end": end,
    }


def _sentence(doubt: Doubt) -> str:
    said = doubt.cause.with_remedy
    return f"{said[0].upper()}{said[1:]}."


def _doubts(last: Round, examples: int) -> Iterator[str]:
    yield from (_sentence(doubt) for doubt in last.design.doubts if doubt.method is None and not doubt.fails_on)
    if last.cut_short:
        yield f"The time limit stopped the audit at {examples} examples, so another run may not repeat it."


def _losses(audit: Audit) -> Iterator[str]:
    for method, count in Counter(method for method, is_finite in audit.findings.scored if not is_finite).items():
        yield f"{method} gave scores that are not finite on {count} examples, which are left out of its results."
    if rows := sorted(audit.sample.failures):
        named = ", ".join(map(str, rows[:_ROWS_NAMED])) + (", ..." if len(rows) > _ROWS_NAMED else "")
        skipped = f"row {named}, which was" if len(rows) == 1 else f"{len(rows):,} records (rows {named}), which were"
        yield f"The model fails on {skipped} skipped. {audit.sample.failures[rows[0]]}"


def _versions() -> dict[str, str]:
    used = [name for name in ("torch", "transformers", "captum", "numpy", "scipy", "pyarrow") if name in sys.modules]
    return {"auditor": __version__, "python": platform.python_version()} | {
        name: metadata.version(name) for name in used
    }
