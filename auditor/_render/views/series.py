"""A time series is shown as a map of cells, by variable and step. static/cells.js draws it."""

from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from auditor._render.heatmaps import packed_heatmap
from auditor._render.needed import needed
from auditor._render.views.view import View
from auditor._results.attributions import Attributions, Row
from auditor._results.results import Results
from auditor._util.wording import listed

_NAMED = 3
_FEWEST_RECORDS = 5  # that have a variable, for it to be ranked


class SeriesView(View):
    scripts = ("cells.js",)
    how_to_read = (
        "Each map has a row for each observed variable and a column for each step. A rounded cell speaks against "
        "the prediction; a gap was not observed. Point at a cell for its score."
    )

    @property
    def variables(self) -> tuple[str, ...]:
        return needed(self.info.model.variables, "variables")

    def unit_names(self, number: int, unit: Row) -> tuple[str, str | None]:
        name = self.where([(unit["segment"], unit["start"], unit["end"])])
        return name, name

    def where(self, spans: Sequence[tuple[int, int, int]]) -> str:
        return ", ".join(f"{self.variables[variable]} at step {step}" for variable, step, _ in spans)

    def columns(self) -> str:
        return f"series of {len(self.variables)} variables: {super().columns().removeprefix('text: ')}"

    def certainty(self, results: Results) -> list[str]:
        ranked = [f"{name} ({ratio:.2f})" for ratio, name in self._relative_spreads(results)]
        if not (named := min(_NAMED, len(ranked) // 2)):
            return []
        return [
            f"Most certain variables: {listed(ranked[:named])}.",
            f"Least certain variables: {listed(ranked[::-1][:named])}.",
            "Each figure is the spread of a variable's contributions, over their size.",
        ]

    def shared_data(self) -> dict[str, Any]:
        return {"variables": self.variables}

    def packed_input(self, heatmaps: Attributions, example: Row) -> dict[str, Any]:
        row = example["row"]
        variables_and_steps = ([unit[name] for unit in heatmaps.units(row)] for name in ("segment", "start"))
        return {
            "passages": [],
            "marked": [],
            "cells": [b64encode(np.array(column, "<u4").tobytes()).decode() for column in variables_and_steps],
            "spreads": [packed_heatmap(heatmaps.scores(row, method, "spread")) for method in heatmaps.methods],
        }

    def _relative_spreads(self, results: Results) -> list[tuple[float, str]]:
        """Each variable's total spread over its total contribution, most certain first."""
        cells = results.attributions.filter((pc.field("method") == "attention") & pc.field("spread").is_valid())
        sizes = pa.table(
            {name: cells[name] for name in ("segment", "row", "spread")} | {"size": pc.abs(cells["score"])}
        )
        totals = sizes.group_by("segment", use_threads=False).aggregate(
            [("spread", "sum"), ("size", "sum"), ("row", "count_distinct")]
        )
        fewest = min(_FEWEST_RECORDS, self.info.sample.audited)
        return sorted(
            (total["spread_sum"] / total["size_sum"], self.variables[total["segment"]])
            for total in totals.to_pylist()
            if total["size_sum"] and total["row_count_distinct"] >= fewest
        )
