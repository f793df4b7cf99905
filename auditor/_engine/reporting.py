"""Makes the report of an audit as it stands, and leaves the audit free to go on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import pyarrow as pa

from auditor._core.method import Method
from auditor._engine.assemble import make_report
from auditor._engine.costs import costs_of
from auditor._engine.preparing import Prepared
from auditor._engine.request import Request
from auditor._engine.standing import Round, Standing
from auditor._engine.supplied.remarks import report_on_supplied
from auditor._engine.witnesses import witnesses
from auditor._report.report import Report
from auditor._results.results import EXTRAS, measurements_table, slices_table, table
from auditor._util.causes import Cause

_NOT_REACHED = Cause("not-reached", "the audit had not reached it when this report was saved", "user")
_UNFINISHED = (
    "This report was saved before the audit ended. Its verdict is final, but methods and checks that do not decide "
    "it may be missing, or measured on fewer examples."
)


@dataclass(frozen=True)
class Reporter:
    standing: Standing
    ready: Prepared
    request: Request
    methods: Sequence[Method]
    from_files: bool  # the model and the data

    def so_far(self, last: Round) -> Report:
        return self._report(self.standing.with_the_rest_skipped(last, _NOT_REACHED), [_UNFINISHED])

    def all(self, last: Round) -> Report:
        return self._report(last, [])

    def _report(self, last: Round, warnings: Sequence[str]) -> Report:
        audit, registry, found = self.standing.audit, self.request.registry, self.standing.audit.findings
        notes = [note for method in self.methods for note in method.notes(audit.traits, audit.sample.drawn)]
        examples = list(
            {
                each.record.row: each for each in chain(audit.sample.drawn, *self.standing.slices.examples.values())
            }.values()
        )
        tables = found.tables | audit.traits.task.tables(examples) | self._cases() | self._evidence(last)
        warnings = [*audit.traits.task.warnings(examples), *warnings]
        found = replace(found, notes=[*found.notes, *notes], warnings=[*found.warnings, *warnings], tables=tables)
        audit = replace(audit, findings=found)
        report_on_supplied(audit, registry.replaced, last.design.doubts)
        self.ready.provenance.facts |= {f"{each.name}_sha256": each.sha256 for each in self.methods if each.sha256}
        repeats = self.from_files and not self.request.heatmap_objects and None not in registry.plugins.values()
        return make_report(audit, last, self.ready, costs_of(audit, self.methods), registry.plugins, repeats)

    def _cases(self) -> dict[str, pa.Table]:
        cases = [*self.standing.audit.findings.cases, *self.standing.slices.findings.cases]
        return {
            name: pa.Table.from_pylist([case for of, case in cases if of == name], schema)
            for name, schema in filter(None, (check.table for check in self.standing.plan.everything.checks))
        }

    def _evidence(self, last: Round) -> dict[str, pa.Table]:
        audit, extras = self.standing.audit, self.standing.slices.findings
        failing = {name for name, result in last.summary.slices if result.required and result.looks_bad}
        rows = {row for each in last.design.slices if each.name in failing for row in each.rows}
        found = witnesses(audit, [*audit.findings.misses, *extras.misses], rows)
        witnessed = set(found["row"].to_pylist())
        heatmaps = [each for each in extras.attributions if each["row"] in witnessed]
        return {
            "slices": slices_table(last.summary),
            **({EXTRAS: measurements_table(extras.measurements)} if extras.by_row else {}),
            "witnesses": found,
            **({"witness_attributions": table("attributions", heatmaps)} if heatmaps else {}),
        }
