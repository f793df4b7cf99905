"""All that there is to say of a batch: which checkpoint is best, each one's figures, and where they changed."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from auditor._config.definitions import MODEL
from auditor._render.one_line import one_line
from auditor._render.sections.batch_choice import choice
from auditor._render.sections.batch_table import Lineup, charts_by_method
from auditor._render.sections.blocks import Fact, Intervals, Section
from auditor._render.sections.checkpoints import Audited, Checkpoint, NotAudited
from auditor._render.sections.commands import NextStep
from auditor._render.sections.phrases import mean
from auditor._render.sections.provenance import SHORT_HASH
from auditor._render.short_names import short_names
from auditor._results.changes import Change, changes
from auditor._results.ranking import Ranking
from auditor._util.wording import counted, listed

GRAVEST_FIRST = ("error", "fail", "inconclusive", "pass")
_OUTCOMES = {"pass": "passed", "fail": "failed", "inconclusive": "inconclusive", "error": "could not be audited"}
_LATEST_ONLY = ("Versions", "Date", "Rejudged")
_SHARED_FACTS = ("Data", "Examples", "Policy", "Thresholds", "Baseline", "SHA-256", "Plug-in", *_LATEST_ONLY)


@dataclass
class Batch:
    checkpoints: Sequence[Checkpoint]  # in the order of training
    copies: Mapping[str, str] = field(default_factory=dict)  # the checkpoint that each further name stands for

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

    @cached_property
    def ranked(self) -> list[Checkpoint]:
        """Best first, and those that could not be audited last."""
        order = {name: place for place, name in enumerate(self._ranking.places)}
        return sorted(self.checkpoints, key=lambda each: order.get(each.name, len(order)))

    @property
    def best(self) -> list[str]:
        """Several, if they are tied."""
        return [name for name, (rank, _) in self._ranking.places.items() if rank == 1]

    @property
    def choice(self) -> list[str]:
        copies = [
            f"{self.names[copy]} is the same model as {self.names[original]}, and is counted once."
            for copy, original in self.copies.items()
        ]
        return [*choice(self._ranking, self.names), *copies]

    @property
    def reasons(self) -> list[str]:
        """Why the best of those that did not pass did not."""
        wanting = (each for each in self.ranked if isinstance(each, Audited) and each.verdict != "pass")
        return [f"At {self.names[each.name]}: {each.reason}" for each in wanting][:1]

    @property
    def next_step(self) -> NextStep | None:
        first = self.ranked[0] if self.audited else None
        if not isinstance(first, Audited):
            return None
        name, has_passed = self.names[first.name], first.verdict == "pass"
        if first.best_method and not has_passed:
            return NextStep(f"At {name}, {first.best_method} passed. Read how to ship it instead:", first.to_see)
        return NextStep(f"Read the report of {name}{'' if has_passed else ', which says what to do'}:", first.to_see)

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

    @property
    def all_warnings(self) -> list[str]:
        """With those of the checkpoints."""
        return [*self.warnings, *self._grouped({each.name: each.overview.headline.warnings for each in self.audited})]

    @property
    def errors(self) -> list[str]:
        return self._grouped({each.name: [each.reason] for each in self.checkpoints if isinstance(each, NotAudited)})

    @property
    def notes(self) -> list[Fact]:
        return [Fact("Note", note) for note in self._grouped({each.name: each.overview.notes for each in self.audited})]

    @cached_property
    def changes(self) -> list[Change]:
        return list(changes([each.gates for each in self.audited]))

    @property
    def changed(self) -> Section | None:
        return Section("Where faithfulness changed", paragraphs=list(self._changed())) if self.audited[1:] else None

    @cached_property
    def lineup(self) -> Lineup:
        return Lineup(self.audited, self.names, self._ranking.places)

    @property
    def charts(self) -> dict[str, list[Intervals]]:
        return charts_by_method(self.checkpoints, self.names)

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
        hashes = {self.names[each.name]: each.overview.hashes.get("model") for each in self.audited}
        if models := [f"{name} {value[:SHORT_HASH]}" for name, value in hashes.items() if value]:
            yield Fact("Models", ", ".join(models))
        if saved_in:
            yield Fact("Reports", f"{one_line(saved_in)}: a folder for each checkpoint, and summary.parquet")

    @cached_property
    def names(self) -> dict[str, str]:
        """Without the part of their paths that they share."""
        names = [*(each.name for each in self.checkpoints), *self.copies]
        return dict(zip(names, map(one_line, short_names(names)), strict=True))

    @cached_property
    def _ranking(self) -> Ranking:
        return Ranking([each.contender for each in self.audited])

    def _changed(self) -> Iterator[str]:
        for earlier, each in pairwise(self.audited):
            said = [f"{earlier.verdict} became {each.verdict}"] if each.verdict != earlier.verdict else []
            said += [self._moved(change, each) for change in self.changes if change.at == each.name]
            if said:
                yield f"{self.names[each.name]}: {'; '.join(said)}."
        if not self.changes:
            yield "No measure that decides the verdict is shown to have moved by more than chance."

    def _moved(self, change: Change, checkpoint: Audited) -> str:
        after = change.after
        whose = f" for {after.method}" if len(self.lineup.methods) > 1 else ""
        figures = f"{mean(after)}, from {mean(change.before)} at {self.names[change.since]}"
        return f'"{checkpoint.title(after)}"{whose} {"rose" if change.rose else "fell"} to {figures}'

    def _grouped(self, messages: Mapping[str, Sequence[str]]) -> list[str]:
        """A message that several checkpoints share is given once."""
        owners, said = defaultdict(list), []
        is_of_audited = messages.keys() == {each.name for each in self.audited}
        everyone = "All" if len(messages) == len(self.checkpoints) else "All that were audited" * is_of_audited
        for name, own in messages.items():
            for message in own:
                owners[message].append(self.names[name])
        for message, sharing in owners.items():
            who = everyone if len(sharing) == len(messages) > 1 and everyone else listed(sharing)
            said.append(f"{who}: {message}")
        return said
