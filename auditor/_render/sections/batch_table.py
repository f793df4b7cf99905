"""A batch's measures side by side: as a table with a line for each checkpoint, and as charts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

from auditor._config.definitions import HIGHEST, LOWEST, MODEL
from auditor._render.sections.batch_choice import accuracy_key, level
from auditor._render.sections.blocks import Cell, Fact, Intervals, Row, Scale, Table, verdict_cell
from auditor._render.sections.checkpoints import Audited, Checkpoint
from auditor._render.sections.measures import Described
from auditor._render.sections.phrases import HIDING, KEEPING, MARKS, MOVED, SHOWN, marked, needs
from auditor._render.sections.titles import headings
from auditor._results.accuracy import Accuracy
from auditor._results.changes import by_method
from auditor._results.summary import GAIN

_OF_SLICES = {LOWEST: "group", HIGHEST: "group-hi"}
_CHARTED = (HIDING, KEEPING, SHOWN, MOVED, GAIN, "agreement.tau_gradient", "agreement.tau_loo", "adversarial.jsd")


@dataclass
class Lineup:
    audited: Sequence[Audited]
    names: Mapping[str, str]
    places: Mapping[str, tuple[int, bool]]  # see `Ranking.places`

    @cached_property
    def measures(self) -> dict[str, str]:
        """The columns' titles, by path."""
        titles = {gate[0]: each.title(row.result) for each in self.audited for gate, row in each.compared.items()}
        return {path: titles[path] for path in self._columns}

    @cached_property
    def methods(self) -> list[str]:
        """A checkpoint has a line for each."""
        return list(dict.fromkeys(method for _, method in self._rows if method != MODEL)) or [MODEL]

    @cached_property
    def quality(self) -> Fact | None:
        """The name of the accuracy's column, and its meaning."""
        found = [each.quality for each in self.audited if each.quality]
        if not found:
            return None
        return Fact(found[0].name, accuracy_key([each for each in found if each.name == found[0].name]))

    @property
    def how_ranked(self) -> str:
        return f"Passing first, then more {'accurate, then more ' * bool(self.quality)}faithful; = is a tie"

    @property
    def best_meaning(self) -> str:
        is_budgeted = any(each.overview.headline.recommended.budget for each in self.audited)
        return f"The most faithful method that passed{', within the budget' * is_budgeted}"

    def quality_of(self, checkpoint: Audited) -> Accuracy | None:
        """If it is of the column's kind."""
        own = checkpoint.quality
        return own if own and self.quality and own.name == self.quality.label else None

    def rank(self, checkpoint: Checkpoint) -> str:
        place, is_tied = self.places.get(checkpoint.name, ("", False))
        return f"{place}{'=' * is_tied}"

    def needs(self, path: str) -> str:
        if path in _OF_SLICES:  # each checkpoint's may be on another measure, with that one's threshold
            return "where that blocks a pass"
        rows = (row for each in self.audited for gate, row in each.compared.items() if gate[0] == path)
        gating = (row.result for row in rows if row.result.required and row.rule)
        rules = {"the mean " * (each.threshold == each.definition.bar) + needs(each) for each in gating}
        return "; ".join(sorted(rules)) or "does not decide the verdict"

    def table(self, shown: Sequence[Checkpoint], in_full: bool) -> Table:
        """In full, it has the measures' intervals and the best method."""
        rows = [row for each in shown for row in self._lines(each, in_full)]
        quality = [self.quality.label.lower()] if self.quality else []
        best = ["best method"] if in_full and self.audited else []
        return Table(("checkpoint", "rank", "verdict", *quality, *self._headings.values(), *best), rows)

    def key(self, in_full: bool) -> Iterator[Fact]:
        """Each column in plain words."""
        if len(self.audited) > 1:
            yield Fact("rank", self.how_ranked)
        if self.quality:
            yield Fact(self.quality.label.lower(), self.quality.text)
        for path, title in self.measures.items():
            yield Fact(self._headings[path], f"{title} ({self.needs(path)})")
        if any(row.result.verdict in MARKS for each in self.audited for row in each.compared.values()):
            yield Fact("x, ?", "That figure fails, or is undecided")
        if in_full and self.audited:
            yield Fact("best method", self.best_meaning)

    @cached_property
    def _rows(self) -> dict[tuple[str, str], Described]:
        return {gate: row for each in self.audited for gate, row in each.compared.items()}

    @cached_property
    def _columns(self) -> dict[str, str]:
        """Each path, with a method that has it."""
        return dict(by_method(list(self._rows)))

    @cached_property
    def _headings(self) -> dict[str, str]:
        taken = ("checkpoint", "rank", "verdict", "accuracy", "map", "f1", *_OF_SLICES.values())
        named = headings((self._rows[gate].result.definition for gate in self._columns.items()), taken)
        return {path: _OF_SLICES.get(path, word) for path, word in named.items()}

    def _lines(self, each: Checkpoint, in_full: bool) -> Iterator[Row]:
        opening: list[Cell] = [self.names[each.name], self.rank(each), verdict_cell(each.verdict)]
        if not isinstance(each, Audited):
            yield Row(opening)
            return
        if self.quality:
            own = self.quality_of(each)
            opening.append(_with_interval(own, in_full) if own else "-")
        figures = {
            method: [
                marked(row.result if row else None, in_full)
                for path in self.measures
                for row in [each.figure(path, method)]
            ]
            for method in self.methods
        }
        first = figures.pop(self.methods[0]) if len(self.methods) == 1 else [""] * len(self.measures)
        yield Row((*opening, *first, *([each.best_method or "none"] if in_full else [])))
        yield from (Row((f"  {method}", *[""] * (len(opening) - 1), *cells)) for method, cells in figures.items())


def _with_interval(accuracy: Accuracy, in_full: bool) -> str:
    """In brief it has the interval's longer side, which leaves room for names such as checkpoint-10000."""
    low, value, high = (100 * figure for figure in (accuracy.low, accuracy.value, accuracy.high))
    return f"{level(accuracy)} " + (f"[{low:.1f},{high:.1f}]" if in_full else f"+-{max(value - low, high - value):.1f}")


def charts_by_method(checkpoints: Sequence[Checkpoint], names: Mapping[str, str]) -> dict[str, list[Intervals]]:
    taken = [
        {(row.result.path, row.result.method): row for row in each.overview.rows if row.result.n}
        if isinstance(each, Audited)
        else {}
        for each in checkpoints
    ]
    compared = [gate for each in checkpoints if isinstance(each, Audited) for gate in each.compared]
    labels = _without_shared_ending([names[each.name] for each in checkpoints])
    found: dict[str, list[Intervals]] = {}
    for method in dict.fromkeys(method for gates in (compared, *taken) for _, method in gates):
        for path in dict.fromkeys([*_CHARTED, *(path for path, _ in compared if path not in _OF_SLICES)]):
            rows = [own.get((path, method)) for own in taken]
            if present := [row for row in rows if row]:
                lines = [(label, row.result if row else None) for label, row in zip(labels, rows, strict=True)]
                chart = Intervals(present[0].meaning or path, lines, _scale(present))
                found.setdefault(method, []).append(chart)
    return found


def _scale(rows: Sequence[Described]) -> Scale:
    measure = rows[0].result.definition
    label = f"{rows[0].result.method}; {'higher' if measure.higher_is_better else 'lower'} is better"
    if measure.bounds and not measure.in_output_units:
        return Scale(*measure.bounds, label)
    figures = [(row.result.value, row.result.low, row.result.high, row.result.threshold) for row in rows]
    return Scale.around([figure for own in figures for figure in own if figure is not None], label)


def _without_shared_ending(names: Sequence[str]) -> list[str]:
    """A chart has room only for the end of a name, so that must be what tells it from the others."""
    paths = [PurePath(name).parts for name in names]
    while paths and all(len(parts) > 1 and parts[-1] == paths[0][-1] for parts in paths):
        paths = [parts[:-1] for parts in paths]
    return ["/".join(parts) for parts in paths]
