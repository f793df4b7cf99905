"""All that there is to say of a batch: each checkpoint, and where faithfulness changed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from auditor._config.definitions import MODEL
from auditor._render.one_line import one_line
from auditor._render.sections.batch_table import charts_by_method, table_section
from auditor._render.sections.blocks import Fact, Intervals, Section
from auditor._render.sections.checkpoints import Audited, Checkpoint, NotAudited
from auditor._render.sections.phrases import mean, name_of
from auditor._render.sections.provenance import SHORT_HASH
from auditor._render.short_names import short_names
from auditor._results.changes import Change, changes
from auditor._results.results import Results
from auditor._util.wording import counted, listed

GRAVEST_FIRST = ("error", "fail", "inconclusive", "pass")
_OUTCOMES = {"pass": "passed", "fail": "failed", "inconclusive": "inconclusive", "error": "could not be audited"}
_LATEST_ONLY = ("Versions", "Date", "Rejudged")
_SHARED_FACTS = ("Data", "Examples", "Policy", "Thresholds", "Baseline", "SHA-256", "Plug-in", *_LATEST_ONLY)


@dataclass
class Batch:
    checkpoints: Sequence[Checkpoint]

    @classmethod
    def of(cls, named: Iterable[tuple[str, Results | str]]) -> "Batch":
        """From each name with its results, or with the error that prevented them. They are read once, in order."""
        return cls([NotAudited(name, own) if isinstance(own, str) else Audited.of(name, own) for name, own in named])

    @cached_property
    def audited(self) -> list[Audited]:
        return [each for each in self.checkpoints if isinstance(each, Audited)]

    @cached_property
    def counts(self) -> dict[str, int]:
        """Of each verdict that there is, the gravest first."""
        counts = Counter(each.verdict for each in self.checkpoints)
        return {verdict: counts[verdict] for verdict in GRAVEST_FIRST if counts[verdict]}

    @property
    def verdict(self) -> str:
        return next(iter(self.counts), "inconclusive")

    @property
    def answer(self) -> str:
        tally = listed([f"{self.counts[kind]} {word}" for kind, word in _OUTCOMES.items() if kind in self.counts])
        gating = dict.fromkeys(row.result.method for each in self.audited for row in each.overview.gating)
        methods = [method for method in gating if method != MODEL]
        gated = f", for {listed(methods)}" if methods else ""
        return f"of {counted(len(self.checkpoints), 'checkpoint')}{gated}, {tally}."

    @property
    def reasons(self) -> list[str]:
        """Why the last of those that did not pass did not."""
        return [f"At {self._names[each.name]}: {each.reason}" for each in self.audited if each.verdict != "pass"][-1:]

    @cached_property
    def warnings(self) -> list[str]:
        samples = {tuple(each.gates.rows.tolist()) for each in self.audited}
        if len(samples) < 2:
            return []
        common, sizes = set.intersection(*map(set, samples)), sorted({len(rows) for rows in samples})
        counts = f"{sizes[0]:,}" if len(sizes) == 1 else f"{sizes[0]:,} to {sizes[-1]:,}"
        return [
            f"The checkpoints were not all audited on the same examples: they have {counts} each, and "
            f"{len(common):,} in common. Tokenizers skip different records, and --examples auto and --time-limit "
            "stop at different sizes."
        ]

    @cached_property
    def changes(self) -> list[Change]:
        return list(changes([each.gates for each in self.audited]))

    @property
    def table(self) -> Section:
        return table_section(self.checkpoints, self._names)

    @property
    def charts(self) -> dict[str, list[Intervals]]:
        return charts_by_method(self.checkpoints, self._names)

    @property
    def sections(self) -> list[Section]:
        errors = {each.name: [each.reason] for each in self.checkpoints if isinstance(each, NotAudited)}
        paragraphs = {
            "Where faithfulness changed": self._changed() if len(self.audited) > 1 else (),
            "Errors": self._grouped(errors),
            "Warnings": self._grouped({each.name: each.overview.headline.warnings for each in self.audited}),
        }
        return [Section(title, paragraphs=said) for title, own in paragraphs.items() if (said := list(own))]

    @cached_property
    def shared_facts(self) -> list[Fact]:
        """Those that hold for every checkpoint that was audited."""
        facts = [each.facts for each in self.audited]
        return [fact for fact in facts[0] if all(fact in own for own in facts)] if facts else []

    def short_facts(self, saved_in: str | None) -> Iterator[Fact]:
        for label in _SHARED_FACTS:
            facts = list(
                dict.fromkeys(fact for each in self.audited for fact in each.short_facts if fact.label == label)
            )
            yield from sorted(facts)[-1:] if label in _LATEST_ONLY else facts
        hashes = {self._names[each.name]: each.overview.hashes.get("model") for each in self.audited}
        if models := [f"{name} {value[:SHORT_HASH]}" for name, value in hashes.items() if value]:
            yield Fact("Models", ", ".join(models))
        if saved_in:
            yield Fact("Reports", f"{one_line(saved_in)}: a folder for each checkpoint, and summary.parquet")

    @cached_property
    def _names(self) -> dict[str, str]:
        names = [each.name for each in self.checkpoints]
        return dict(zip(names, map(one_line, short_names(names)), strict=True))

    def _changed(self) -> Iterator[str]:
        for earlier, each in pairwise(self.audited):
            said = [f"{earlier.verdict} became {each.verdict}"] if each.verdict != earlier.verdict else []
            said += [
                f"{change.after.method} {name_of(change.after)} {'rose' if change.rose else 'fell'} to "
                f"{mean(change.after)}, from {mean(change.before)} at {self._names[change.since]}"
                for change in self.changes
                if change.at == each.name
            ]
            if said:
                yield f"{self._names[each.name]}: {'; '.join(said)}."
        if not self.changes:
            yield "No gating measure is shown to have moved by more than chance."

    def _grouped(self, messages: Mapping[str, Sequence[str]]) -> Iterator[str]:
        """A message that several checkpoints share is given once."""
        owners = defaultdict(list)
        for name, own in messages.items():
            for message in own:
                owners[message].append(self._names[name])
        for message, sharing in owners.items():
            first, *rest = message.split("\n\n")  # the rest is code, and was printed when the error came
            who = "All" if len(sharing) == len(self._names) > 1 else listed(sharing)
            yield f"{who}: {first}{' (See above.)' if rest else ''}"
