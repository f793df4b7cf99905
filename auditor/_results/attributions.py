"""A report's heatmaps, indexed by example and method."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from auditor._results.results import Results

Row = dict[str, Any]  # of examples.parquet or attributions.parquet


@dataclass
class Attributions:
    results: Results
    _units: dict[int, list[Row]] = field(default_factory=dict)
    _further: dict[str, dict[int, list[Row]]] = field(default_factory=dict)

    @cached_property
    def examples(self) -> list[Row]:
        """Those that were audited."""
        return list(self.results.examples.filter(pc.field("skipped").is_null()).to_pylist())

    @cached_property
    def methods(self) -> list[str]:
        """Those with heatmaps: the required first, then the best, and the controls last."""
        info = self.results.info
        rest = sorted(info.design.methods, key=lambda method: method in info.definitions.controls)
        present = {method for _, method, _ in self._places}
        order = dict.fromkeys([*info.policy.require, *self.results.ranked_methods, *rest])
        return [method for method in order if method in present]

    def scores(self, row: int, method: str, column: str = "score", target: int = 1) -> np.ndarray | None:
        """None if the method did not run on the example, or gave scores that are not finite."""
        place = self._places.get((row, method, target))
        scores = None if place is None else self._sorted[column][place].to_numpy()
        return None if scores is None or not np.isfinite(scores).all() else scores

    def units(self, row: int) -> list[Row]:
        if row not in self._units:
            places = (self._places[row, method, 1] for method in self.methods if (row, method, 1) in self._places)
            place = next(places, slice(0, 0))
            found = self._sorted.slice(place.start, place.stop - place.start)
            self._units[row] = found.select(["text", "segment", "start", "end"]).to_pylist()
        return self._units[row]

    def rows_of(self, table: str, row: int) -> list[Row]:
        """One example's, in a further table of the report."""
        if table not in self._further:
            self._further[table] = defaultdict(list)
            for each in self.results.further_tables[table].to_pylist() if table in self.results.further_tables else ():
                self._further[table][each["row"]].append(each)
        return self._further[table][row]

    @cached_property
    def _sorted(self) -> pa.Table:
        table = self.results.attributions
        keys = [name for name in ("row", "method", "target", "unit") if name in table.column_names]
        return table.sort_by([(name, "ascending") for name in keys])

    @cached_property
    def _places(self) -> dict[tuple[int, str, int], slice]:
        """Where each heatmap lies in the sorted attributions, which can run to millions of rows."""
        starts = np.flatnonzero(self._sorted["unit"].to_numpy() == 0)
        firsts = self._sorted.take(pa.array(starts, pa.int64())).to_pylist()
        ends = [*starts[1:].tolist(), len(self._sorted)]
        return {
            (first["row"], first["method"], first.get("target") or 1): slice(start, end)
            for first, start, end in zip(firsts, starts.tolist(), ends, strict=False)
        }
