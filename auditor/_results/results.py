"""All that one audit found: its tables, as they are stored, and typed views of them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa

from auditor._config.definitions import Definitions
from auditor._results.judge import Judge
from auditor._results.lift import lifted
from auditor._results.run import Run
from auditor._results.summary import Measurement, Result, Summary, Verdict
from auditor._util.causes import Cause

_TEXT, _WHOLE, _REAL, _FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
SCHEMAS = {
    "summary": pa.schema(
        {"check": _TEXT, "method": _TEXT, "measure": _TEXT, "value": _REAL, "low": _REAL, "high": _REAL}
        | {"threshold": _REAL, "n": _WHOLE, "required": _FLAG, "verdict": _TEXT, "reason": _TEXT}
    ),
    "examples": pa.schema(
        {"row": _WHOLE, "id": _TEXT, "key": _TEXT, "text": _TEXT, "pair": _TEXT, "label": _TEXT}
        | {"prediction": _TEXT, "probability": _REAL, "units": _WHOLE, "truncated": _FLAG, "skipped": _TEXT}
        | {"copies": _WHOLE, "target_start": _WHOLE, "target_end": _WHOLE}
    ),
    "measurements": pa.schema(
        {"row": _WHOLE, "check": _TEXT, "method": _TEXT, "measure": _TEXT, "value": _REAL, "reason": _TEXT}
    ),
    "attributions": pa.schema(
        {"row": _WHOLE, "method": _TEXT, "unit": _WHOLE, "text": _TEXT, "segment": _WHOLE}
        | {"start": _WHOLE, "end": _WHOLE, "score": _REAL, "spread": _REAL, "target": _WHOLE}
    ),
    "curves": pa.schema({"row": _WHOLE, "check": _TEXT, "method": _TEXT, "series": _TEXT, "x": _REAL, "y": _REAL}),
}
EXTRAS = "slice_measurements"
EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}


def table(name: str, rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    return pa.Table.from_pylist(list(rows), schema=SCHEMAS[name])


def summary_table(summary: Summary) -> pa.Table:
    return table("summary", (result.as_row() for result in summary))


def measurements_table(measurements: Iterable[Measurement]) -> pa.Table:
    return table(
        "measurements", (each._asdict() | {"reason": each.reason and str(each.reason)} for each in measurements)
    )


def slices_table(summary: Summary) -> pa.Table:
    rows = [result.as_row() | {"slice": name} for name, result in summary.slices]
    return pa.Table.from_pylist(rows, SCHEMAS["summary"].append(pa.field("slice", _TEXT)))


@dataclass(frozen=True, repr=False)
class Results:
    summary: pa.Table
    examples: pa.Table
    measurements: pa.Table
    attributions: pa.Table
    curves: pa.Table
    run: dict[str, Any]  # run.json as it was written, in whichever format
    further_tables: Mapping[str, pa.Table] = field(default_factory=dict)  # those that checks added

    @property
    def heads(self) -> pa.Table | None:
        return self.further_tables.get("heads")

    @property
    def predictions(self) -> pa.Table | None:
        return self.further_tables.get("predictions")

    @property
    def slices(self) -> pa.Table | None:
        return self.further_tables.get("slices")

    @property
    def witnesses(self) -> pa.Table | None:
        return self.further_tables.get("witnesses")

    @property
    def verdict(self) -> Verdict:
        """ "pass", "fail" or "inconclusive"."""
        return self.info.verdict

    @property
    def exit_code(self) -> int:
        """The status that `auditor check` ends with."""
        only_warns = self.verdict == "inconclusive" and self.info.policy.inconclusive == "warn"
        return 0 if only_warns else EXIT_CODES[self.verdict]

    @cached_property
    def info(self) -> Run:
        """`run`, typed and in the present format."""
        return Run.model_validate(lifted(self.run, self.summary, self.attributions))

    @property
    def definitions(self) -> Definitions:
        return self.info.definitions

    @property
    def judge(self) -> Judge:
        return Judge(self.definitions, self.info.policy)

    @cached_property
    def judged(self) -> Summary:
        """`summary`, typed."""

        def typed(check: str, method: str, measure: str, reason: str | None, **figures: Any) -> Result:
            definition = self.definitions.measures[f"{check}.{measure}"]
            code = self.info.causes.get(method, {}).get(definition.path, "stated")
            return Result(definition, method, cause=None if reason is None else Cause(code, reason), **figures)

        return Summary(typed(**row) for row in self.summary.select(SCHEMAS["summary"].names).to_pylist())

    @cached_property
    def ranked_methods(self) -> list[str]:
        """Those that were measured, best first, without the controls."""
        return self.judged.by_gain(without=self.definitions.controls)

    def measured(self, with_extras: bool = False) -> Iterable[Measurement]:
        """`measurements`, typed; and those that were taken to fill slices."""
        extras = self.further_tables.get(EXTRAS) if with_extras else None
        for rows in (self.measurements, *([] if extras is None else [extras])):
            yield from map(Measurement, *(rows[column].to_pylist() for column in Measurement._fields))

    def values(self, path: str, method: str) -> dict[int, float | None]:
        """One measure, by each example's row. None where it is undefined."""
        return self._values.get((path, method), {})

    @cached_property
    def _values(self) -> dict[tuple[str, str], dict[int, float | None]]:
        values: dict[tuple[str, str], dict[int, float | None]] = defaultdict(dict)
        for each in self.measured():
            values[f"{each.check}.{each.measure}", each.method][each.row] = each.value
        return dict(values)
