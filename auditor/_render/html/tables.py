"""A report's long tables, indexed for the page."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from auditor._render.interim import CONTROL
from auditor._report.report import Report
from auditor._render.interim import Row, by_gain

ADVERSARY = "adversarial"
_SIGNED = ("gradient", "integrated-gradients", "loo", "shap")


@dataclass
class Tables:
    report: Report

    @cached_property
    def audited(self) -> list[Row]:
        return [row for row in self.report.examples.to_pylist() if row["skipped"] is None]

    @cached_property
    def methods(self) -> list[str]:
        """Those with heatmaps: the required first, then the best, and the control last."""
        run = self.report.run
        ranked = [*run["policy"]["require"], *by_gain(self.report.summary.to_pylist())]
        order = dict.fromkeys([*ranked, *(name for name in run["design"]["methods"] if name != CONTROL), CONTROL])
        present = {method for _, method in self._places}
        return [method for method in order if method in present]

    @cached_property
    def signed(self) -> set[str]:
        # A file of heatmaps claims a direction if it has a negative score.
        negative = self.report.attributions.filter(pc.field("score") < 0)["method"].unique().to_pylist()
        return {*_SIGNED, *negative}

    def values(self, check: str, method: str, measure: str) -> dict[int, float]:
        """By the example's row, where defined."""
        return self._values.get((check, method, measure), {})

    def curves(self, check: str, method: str, series: str) -> dict[int, list[tuple[float, float]]]:
        """Each example's points, by its row."""
        return self._curves.get((check, method, series), {})

    def scores(self, row: int, method: str, column: str = "score") -> np.ndarray | None:
        """None if the method did not run on the example, or gave scores that are not finite."""
        place = self._places.get((row, method))
        scores = None if place is None else self._attributions[column][place].to_numpy()
        return None if scores is None or not np.isfinite(scores).all() else scores

    def units(self, row: int) -> list[Row]:
        if row not in self._units:
            places = (self._places[row, method] for method in self.methods if (row, method) in self._places)
            place = next(places, slice(0, 0))
            found = self._attributions.slice(place.start, place.stop - place.start)
            self._units[row] = found.select(["text", "segment", "start", "end"]).to_pylist()
        return self._units[row]

    @cached_property
    def _units(self) -> dict[int, list[Row]]:
        return {}

    @cached_property
    def _values(self) -> dict[tuple[str, str, str], dict[int, float]]:
        found: dict[tuple[str, str, str], dict[int, float]] = defaultdict(dict)
        for row in self.report.measurements.filter(pc.field("value").is_valid()).to_pylist():
            found[row["check"], row["method"], row["measure"]][row["row"]] = row["value"]
        return found

    @cached_property
    def _curves(self) -> dict[tuple[str, str, str], dict[int, list[tuple[float, float]]]]:
        found: dict[tuple[str, str, str], dict[int, list[tuple[float, float]]]] = defaultdict(lambda: defaultdict(list))
        for row in self.report.curves.to_pylist():
            found[row["check"], row["method"], row["series"]][row["row"]].append((row["x"], row["y"]))
        return found

    @cached_property
    def _attributions(self) -> pa.Table:
        return self.report.attributions.sort_by([(name, "ascending") for name in ("row", "method", "unit")])

    @cached_property
    def _places(self) -> dict[tuple[int, str], slice]:
        """Where each heatmap lies in the sorted attributions, which can run to millions of rows."""
        starts = np.flatnonzero(self._attributions["unit"].to_numpy() == 0)
        firsts = self._attributions.select(["row", "method"]).take(pa.array(starts, pa.int64())).to_pylist()
        ends = [*starts[1:].tolist(), len(self._attributions)]
        return {
            (first["row"], first["method"]): slice(start, end)
            for first, start, end in zip(firsts, starts.tolist(), ends, strict=False)
        }
