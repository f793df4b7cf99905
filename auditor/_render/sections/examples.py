"""The examples with their heatmaps, worst first, in the form that the page's script reads."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from auditor._render.heatmaps import packed_heatmap
from auditor._render.sections.phrases import MOVED, SHOWN
from auditor._render.views import View, view_of
from auditor._results.attributions import Attributions, Row
from auditor._results.curves import Point, curves
from auditor._results.summary import GAIN, Verdict
from auditor._results.win_rates import WIN_RATE
from auditor._util.wording import listed

_ADVERSARY = "adversarial"  # the check, and the name under which it keeps its heatmaps
_MEASURED = (WIN_RATE, GAIN, MOVED, "citations.faithful", SHOWN)


@dataclass
class Examples:
    heatmaps: Attributions
    verdicts: Mapping[str, Verdict]

    @cached_property
    def view(self) -> View:
        return view_of(self.heatmaps.results.info)

    def worst_first(self) -> Iterator[dict[str, Any]]:
        """One at a time, since a page may have room for only some."""
        return map(self._item, sorted(self._all, key=self._badness))

    def with_only(self, items: list[dict[str, Any]]) -> dict[str, Any]:
        """All that the script needs, when these are the examples that it gets."""
        info = self.heatmaps.results.info
        return self.view.shared_data() | {
            "is_score": info.design.score_output,
            "methods": [
                {"name": name, "signed": info.definitions.method(name).signed, "verdict": self.verdicts[name]}
                | {"control": name in info.definitions.controls}
                for name in self.heatmaps.methods
            ],
            "classes": sorted({item["prediction"] for item in items}) if info.terms.predicts_class else [],
            "has_text": any(example["text"] is not None for example in self._all),
            "has_adversary": any(item["adversary"] for item in items),
            "has_misses": any(figures[-1] == 0 for item in items for figures in item["measured"]),
            "complete": sum(not item["lacks"] for item in items),
            "units": info.terms.nouns.units,
            "left_out": len(self._all) - len(items),
            "examples": items,
        }

    @property
    def _all(self) -> list[Row]:
        return self.heatmaps.examples if self.heatmaps.methods else []

    def _figures(self, row: int, method: str) -> list[float | None]:
        return [self.heatmaps.results.values(path, method).get(row) for path in _MEASURED]

    def _badness(self, example: Row) -> list[float]:
        """By the first required method. An example that does not react is neither good nor bad, and goes last."""
        return [math.inf if each is None else each for each in self._figures(example["row"], self.heatmaps.methods[0])]

    def _item(self, example: Row) -> dict[str, Any]:
        row, methods = example["row"], self.heatmaps.methods
        return {
            **{name: example[name] for name in ("row", "id", "label", "prediction", "truncated")},
            **self.view.packed_input(self.heatmaps, example),
            "probability": _rounded(example["probability"]),
            "heatmaps": [packed_heatmap(self.heatmaps.scores(row, method)) for method in methods],
            "measured": [list(map(_rounded, self._figures(row, method))) for method in methods],
            "adversary": self._adversary(row),
            "lacks": list(self._lacks(row)),
        }

    def _lacks(self, row: int) -> Iterator[str]:
        """What other examples have and this one has not, and why."""
        methods: dict[str, list[str]] = defaultdict(list)
        for method in self.heatmaps.methods:
            if self.heatmaps.scores(row, method) is None:
                was_tried = row in self.heatmaps.results.values(GAIN, method)
                methods["gave no scores for it" if was_tried else self._ran_on(self._counts[method])].append(method)
        yield from (f"It has no heatmap from {listed(names)}, which {why}." for why, names in methods.items())
        if self._adversaries and not self._adversary(row):
            tried = self.heatmaps.results.values(f"{_ADVERSARY}.jsd", "attention")
            why = "found none" if row in tried else self._ran_on(len(tried))
            yield f"It has no adversarial attention: the search for one {why}."

    def _ran_on(self, count: int) -> str:
        return f"ran on only {count:,} of the {len(self._all):,} examples"

    @cached_property
    def _counts(self) -> dict[str, int]:
        """How many heatmaps each method has."""
        scores, rows = self.heatmaps.scores, [example["row"] for example in self._all]
        return {method: sum(scores(row, method) is not None for row in rows) for method in self.heatmaps.methods}

    def _adversary(self, row: int) -> dict[str, Any] | None:
        scores, points = self.heatmaps.scores(row, _ADVERSARY), self._adversaries.get(row)
        if scores is None or not points:
            return None
        return {"heatmap": packed_heatmap(scores), "jsd": _rounded(points[0][0]), "output": _rounded(points[0][1])}

    @cached_property
    def _adversaries(self) -> dict[int, list[Point]]:
        return curves(self.heatmaps.results, _ADVERSARY, "attention", "prediction")


def _rounded(value: float | None) -> float | None:
    return None if value is None or not math.isfinite(value) else float(f"{value:.6g}")
