"""The little that a batch keeps of each report, so that its memory does not grow with their tables."""

from dataclasses import dataclass

from auditor._config.definitions import MODEL
from auditor._render.sections.audit import Account, Overview
from auditor._render.sections.blocks import Fact
from auditor._render.sections.measures import Described
from auditor._render.sections.phrases import estimate, is_generic, name_of
from auditor._results.changes import Gate, Gates
from auditor._results.results import Results


@dataclass(frozen=True)
class Audited:
    name: str
    overview: Overview
    accuracy: float | None
    gates: Gates
    compared: dict[Gate, Described]  # what gates, and what the generic checks measured of the required methods
    short_facts: list[Fact]  # without the model's own hashes, so that checkpoints can share them

    @classmethod
    def of(cls, name: str, results: Results) -> "Audited":
        account, required = Account(results), (*results.info.policy.require, MODEL)
        compared = {
            (result.path, result.method): row
            for row in account.overview.rows
            if (result := row.result).required or (result.n and result.method in required and is_generic(result.check))
        }
        facts = account.short_facts(without=("model", "tokenizer"))
        return cls(name, account.overview, results.info.sample.accuracy, Gates.of(name, results), compared, facts)

    @property
    def verdict(self) -> str:
        return self.overview.headline.verdict

    @property
    def reason(self) -> str:
        return " ".join(self.overview.headline.reasons)

    @property
    def figures(self) -> str:
        """What gates, on one line."""
        return self._on_one_line(required=True)

    @property
    def doubts(self) -> list[Fact]:
        """What the figures do not tell."""
        said = self.overview.headline
        reasons = [Fact("Reason", reason) for reason in said.reasons if said.verdict == "inconclusive"]
        return [*reasons, *(Fact("Warning", warning) for warning in said.warnings)]

    @property
    def facts(self) -> list[Fact]:
        further = self._on_one_line(required=False)
        return [*self.doubts, *([Fact("Also measured", further)] if further else []), *self.overview.facts]

    def _on_one_line(self, required: bool) -> str:
        results = (row.result for row in self.compared.values() if row.result.required == required)
        return "; ".join(f"{result.method} {name_of(result)} {estimate(result)}" for result in results)


@dataclass(frozen=True)
class NotAudited:
    name: str
    reason: str
    verdict: str = "error"


Checkpoint = Audited | NotAudited
