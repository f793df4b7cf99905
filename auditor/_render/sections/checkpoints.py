"""The little that a batch keeps of each report, so that its memory does not grow with their tables."""

from dataclasses import dataclass, replace

from auditor._config.definitions import MODEL, Definitions
from auditor._render.sections.audit import Account, Overview
from auditor._render.sections.blocks import Fact
from auditor._render.sections.measures import Described
from auditor._render.sections.phrases import is_generic
from auditor._render.sections.titles import in_slice
from auditor._results.accuracy import Accuracy, accuracy_of
from auditor._results.changes import Gate, Gates
from auditor._results.ranking import Contender
from auditor._results.slices import EVERYTHING
from auditor._results.summary import Result
from auditor._util.nouns import Nouns


@dataclass(frozen=True)
class Audited:
    name: str
    overview: Overview
    quality: Accuracy | None  # the accuracy, or what stands in for it
    gates: Gates
    compared: dict[Gate, Described]  # what gates, and what the generic checks measured of the required methods
    short_facts: list[Fact]  # without the model's own hashes, so that checkpoints can share them
    definitions: Definitions
    nouns: Nouns
    to_see: list[str]  # the command that prints its report
    page: str | None  # its own, if the batch's was asked for

    @classmethod
    def of(cls, name: str, account: Account, page: str | None = None) -> "Audited":
        results, overview = account.results, account.overview
        required = (*results.info.policy.require, MODEL)
        compared = {
            (result.path, result.method): row
            for row in overview.rows
            if (result := row.result).required or (result.n and result.method in required and is_generic(result.check))
        }
        for gate, row in list(compared.items()):
            sliced = in_slice(results, row.result)
            if sliced and sliced[0] == EVERYTHING:  # a bar on all the records goes in its own measure's column
                del compared[gate]
                if (own := compared.get(gate := (sliced[1].path, gate[1]))) is None or own.result.verdict != "fail":
                    compared[gate] = replace(row, result=replace(row.result, definition=sliced[1]))
        return cls(
            name,
            overview,
            accuracy_of(results),
            Gates.of(name, results),
            compared,
            account.short_facts(without=("model", "tokenizer")),
            results.definitions,
            results.info.terms.nouns,
            account.commands.report(),
            page,
        )

    @property
    def verdict(self) -> str:
        return self.overview.headline.verdict

    @property
    def reason(self) -> str:
        return " ".join(self.overview.headline.reasons)

    @property
    def accuracy(self) -> float | None:
        return self.quality.value if self.quality and self.quality.right is not None else None

    @property
    def best_method(self) -> str | None:
        return self.overview.headline.recommended.chosen

    @property
    def contender(self) -> Contender:
        return Contender(self.name, self.overview.headline.verdict, self.quality, self.gates)

    @property
    def facts(self) -> list[Fact]:
        """The batch gives an accuracy of its own."""
        return [fact for fact in self.overview.facts if fact.label != "Accuracy"]

    def title(self, result: Result) -> str:
        """The same for every checkpoint, which a worst slice's own is not."""
        return self.nouns.fill(result.definition.title) or result.path

    def figure(self, path: str, method: str) -> Described | None:
        return self.compared.get((path, method)) or self.compared.get((path, MODEL))


@dataclass(frozen=True)
class NotAudited:
    name: str
    reason: str
    verdict: str = "error"


Checkpoint = Audited | NotAudited
