"""The one table of methods: what decides each one's verdict, and what it costs. It knows no check by name."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from auditor._config.definitions import MODEL
from auditor._render.sections.blocks import Cell, Fact, Row, Section, Table, Toned
from auditor._render.sections.methods import Comparison, MethodLine, tested_methods
from auditor._render.sections.phrases import HIDING, KEEPING, MARKS, estimate, marked, mean, needs
from auditor._render.sections.titles import glossary, headings, in_slice, title, title_of
from auditor._results.judge import STRADDLES
from auditor._results.results import Results
from auditor._results.slices import EVERYTHING
from auditor._results.summary import Result, Status
from auditor._util.wording import counted, listed

_OWN_HEADINGS = ("method", "n", "cost", "verdict")
_GRAVEST_FIRST = ("fail", "inconclusive", "skipped", "pass", "info")
_WORST_GROUP = "slices"  # stands for the path of that column

Figures = dict[str, Result]  # by path


@dataclass(frozen=True)
class Glance:
    results: Results
    compared: Comparison

    @property
    def lines(self) -> list[MethodLine]:
        tested, measured = tested_methods(self.results), self.compared.measured
        return [line for line in self.compared.lines if line in measured or line.method in tested]

    def section(self, lines: Sequence[MethodLine] | None = None, most_columns: int | None = None) -> Section | None:
        """With these methods, or all. A column that explains a verdict is never left out."""
        lines = self.lines if lines is None else lines
        remarks = [*self._not_run(), *self._of_the_model()]
        if not lines:
            return Section("", tables=[Table((), (), remarks=remarks)]) if remarks else None
        figures = {line.method: self._figures(line.method) for line in lines}
        policy, defined = self.results.info.policy, self.results.definitions.measures
        usual = [path for path, measure in defined.items() if policy.threshold(measure) is not None]
        columns = _columns(lines, figures, usual, most_columns)
        measures = [defined[path] for path in columns if path != _WORST_GROUP]
        named = headings(measures, (*_OWN_HEADINGS, "group")) | {_WORST_GROUP: "group"}
        costs = self.results.info.costs
        has_costs = costs is not None and any(line.method in costs.methods for line in lines)
        shown = {line.method: [self._figure(line, path, figures) for path in columns] for line in lines}
        rows = []
        for line in lines:
            own = [_cell(line, each) for each in shown[line.method]]
            count = next((each.n for each in figures[line.method].values() if each.n), 0)
            cost = f"{costs.passes(line.method):,g}" if costs and line.method in costs.methods else "-"
            cells = (line.method, *own, str(count), *[cost] * has_costs, Toned(line.outcome, line.verdict))
            rows.append(Row(cells, line.required))
        head = ("method", *(named[path] for path in columns), "n", *["cost"] * has_costs, "verdict")
        judged = [each for line in lines if not line.is_control for each in shown[line.method] if each]
        hidden = len(_columns(lines, figures, usual, None)) - len(columns)
        no_room = f"There is no room for {counted(hidden, 'more measure')}." * bool(hidden)
        how_often = "A figure says how often." * all(each.share or each.path in (HIDING, KEEPING) for each in measures)
        return Section(
            "",
            tables=[Table(head, rows, numbers=range(len(columns) + 1, len(head) - 1), remarks=remarks)],
            legend=[Fact(named[path], self._meaning(path, lines, figures)) for path in columns],
            key=" ".join(filter(None, [how_often, *self._key(lines, judged, has_costs), no_room])),
        )

    def _figures(self, method: str) -> Figures:
        """A bar on all the records goes in its own measure's column."""
        found: Figures = {}
        for result in self.results.judge.results_if_required(self.results.judged, method):
            sliced = in_slice(self.results, result)
            if sliced and sliced[0] == EVERYTHING:
                found[sliced[1].path] = replace(result, definition=sliced[1])
            else:
                found[_WORST_GROUP if result.check == "slices" else result.path] = result
        return found

    def _figure(self, line: MethodLine, path: str, figures: Mapping[str, Figures]) -> Result | None:
        if path in figures[line.method]:
            return figures[line.method][path]
        other = self.results.judged.get(path, line.method)
        return replace(other, verdict=self._on_the_bar(other)) if other and other.n else None

    def _on_the_bar(self, result: Result) -> Status:
        """A method that fails already has no row for its bars in the summary."""
        rows = [] if self.results.slices is None else self.results.slices.to_pylist()
        wanted = {"slice": EVERYTHING, "method": result.method, "check": result.check, "measure": result.measure}
        return next((row["verdict"] for row in rows if wanted.items() <= row.items()), "info")

    def _meaning(self, path: str, lines: Sequence[MethodLine], figures: Mapping[str, Figures]) -> str:
        taken = [figures[line.method][path] for line in lines if path in figures[line.method]]
        if path == _WORST_GROUP:
            methods = defaultdict(list)
            for each in taken:
                methods[f"{title(self.results, each)} ({needs(each)})"].append(each.method)
            return "; ".join(
                said if len(methods) == 1 else f"{listed(names)}: {said}" for said, names in methods.items()
            )
        measure = taken[0].definition
        usual = self.results.info.policy.threshold(measure)
        rules = {each.threshold: needs(each) for each in sorted(taken, key=lambda each: each.threshold != usual)}
        said = (rule if threshold == usual else f"the mean {rule}" for threshold, rule in rules.items())
        return f"{title_of(self.results, measure)} ({'; '.join(said)})"

    def _key(self, lines: Sequence[MethodLine], judged: Sequence[Result], has_costs: bool) -> Iterator[str]:
        info = self.results.info
        yield "* is required." * any(line.required for line in lines)
        yield f"{MARKS['fail']} fails." * any(each.verdict == "fail" for each in judged)
        if undecided := [each for each in judged if each.verdict in ("inconclusive", "skipped")]:
            is_close = all(each.is_due_to(STRADDLES) for each in undecided)
            yield f"{MARKS['inconclusive']} is undecided{': its 95% interval includes what it needs' * is_close}."
        if info.sample.audited < info.policy.min_examples:
            yield f"A pass needs {info.policy.min_examples:,} examples."
        yield "n is the examples counted" + ", and cost the passes through the model for one heatmap" * has_costs + "."
        yield glossary(self.results, (line.method for line in lines))
        yield "A control ignores the model." * any(line.is_control for line in lines)

    def _not_run(self) -> Iterator[Row]:
        """Those that were asked for by name. The reasons speak of the required ones."""
        asked, methods = self.results.info.settings.methods or (), defaultdict(list)
        for line in self.compared.lines:
            if line.skipped and line.method in asked and not line.required:
                methods[line.skipped].append(line.method)
        return (Row((listed(names), f"did not run: {why}.")) for why, names in methods.items())

    def _of_the_model(self) -> Iterator[Row]:
        """What gates, and what was found in the very examples that the methods were judged on."""
        for each in self.results.judged:
            if each.method != MODEL or not each.n:
                continue
            said = f'For the model, "{title(self.results, each)}" is {estimate(each)}'
            if each.required:
                yield Row((f"{said}, and {needs(each)}:", each.verdict), required=True)
            elif not self.results.definitions.check(each.check).whole_data:
                yield Row((f"{said}.",))


def _cell(line: MethodLine, result: Result | None) -> Cell:
    if result is None or line.is_control:
        return mean(result) if result else ""
    tone = {"pass": "", "skipped": "inconclusive"}.get(result.verdict, result.verdict)
    return Toned(MARKS.get(result.verdict, "-") if result.value is None else marked(result), tone)


def _columns(
    lines: Sequence[MethodLine], figures: Mapping[str, Figures], usual: Sequence[str], most: int | None
) -> list[str]:
    """`usual` are the measures that have a threshold."""
    judged = [figures[line.method] for line in lines if not line.is_control] or list(figures.values())
    telling = [min(own, key=lambda path: _GRAVEST_FIRST.index(own[path].verdict)) for own in judged if own]
    # The reasons speak of every result that keeps a required method from passing.
    telling += [path for own in judged for path, each in own.items() if each.required and each.verdict == "fail"]
    wanting = [path for own in judged for path, each in own.items() if each.required and each.verdict != "pass"]
    measured = [path for path in usual if any(path in own and own[path].n for own in judged)]
    kept = list(dict.fromkeys([*telling, *wanting, *measured]))[: most and max(most, len(set(telling)))]
    return sorted(kept, key=lambda path: usual.index(path) if path in usual else len(usual))
