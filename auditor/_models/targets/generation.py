"""An answer that is written from sources. Each of its statements is explained."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import exp, log

import numpy as np
import pyarrow as pa
from torch import Tensor

from auditor._core.example import Example
from auditor._core.probe import Probe
from auditor._core.skill import Skill
from auditor._core.statement import Statement, statement_of
from auditor._core.target import Target
from auditor._core.task import Task
from auditor._data.sourced import sourced
from auditor._results.statements import DOCUMENTS, DOCUMENTS_SCHEMA, STATEMENTS, STATEMENTS_SCHEMA
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.wording import counted

_UNLIKELY = log(0.05)  # for a token. A model's own answers lie far above this, even when they are sampled
_LISTED = 10


@dataclass(frozen=True)
class Generation(Task):
    name = "generation"
    predicts_text = True
    generates = True

    @classmethod
    def of(cls, width: int, labels: tuple[str, ...] | None, context_segment: int = 0) -> Task:
        raise AuditError("--task generation is for a Hugging Face model that generates text. Leave it out.")

    def choose(self, example: Example, outputs: Tensor, rng: np.random.Generator) -> Target | Cause:
        """The answer comes before any output can be read, so the model has put it there."""
        return example.target

    def named(self, example: Example, label: str) -> Target:
        raise AuditError("--target chooses a class, and this model writes an answer. Give it with --answer.")

    def skill(self, examples: Sequence[Example], labels: Sequence[object], probe: Probe) -> Skill | None:
        return None

    def prediction_for(self, edited: Example, probe: Probe) -> None:
        """A statement is scored again as it stands, which needs no new answer."""

    def tables(self, examples: Sequence[Example]) -> dict[str, pa.Table]:
        rows = [_row(each.record.row, statement_of(each)) for example in examples for each in example.each_target]
        documents = [
            {"row": example.record.row, "document": number, "start": each.title[0], "end": each.text[1]}
            for example in examples
            for number, each in enumerate(sourced(example.record).documents, 1)
        ]
        return {
            STATEMENTS: pa.Table.from_pylist(rows, STATEMENTS_SCHEMA),
            DOCUMENTS: pa.Table.from_pylist(documents, DOCUMENTS_SCHEMA),
        }

    def warnings(self, examples: Sequence[Example]) -> list[str]:
        answers, found = [statement_of(example).answer for example in examples], []
        if cut := sum(answer.is_cut for answer in answers):
            found.append(f"The model had not finished {counted(cut, 'answer')}. Raise --max-new-tokens.")
        are_stored = bool(examples) and sourced(examples[0].record).answer is not None
        if are_stored and (usual := np.median([sum(each.whole) / len(each.ids) for each in answers])) < _UNLIKELY:
            found.append(
                f"This model finds these answers unlikely (probability {exp(usual):.1g} a token). If another "
                "model or prompt wrote them, name that one: the verdict is on how this one would come to them."
            )
        if missing := [
            f"[{number}] in record {example.record.row}"
            for example in sorted(examples, key=lambda each: each.record.row)
            for number in missing_in(example)
        ]:
            more = f", and {len(missing) - _LISTED:,} more" if len(missing) > _LISTED else ""
            named = ", ".join(missing[:_LISTED]) + more
            found.append(f"Some citations name a document that does not exist (they count from 1): {named}.")
        return found


def missing_in(example: Example) -> list[int]:
    cited = {number for said in statement_of(example).answer.statements for number in said.cited}
    return sorted(number for number in cited if not 1 <= number <= len(sourced(example.record).documents))


def _row(row: int, statement: Statement) -> dict[str, object]:
    answer, number, said = statement.answer, statement.index, statement.own
    return {
        "row": row,
        "target": statement.number,
        "text": said.text,
        "start": said.span[0],
        "end": said.span[1],
        "cited": list(said.cited),
        "log_probability": answer.whole[number],
        "without_sources": answer.unsourced[number],
        "with_unrelated_source": answer.unrelated[number],
        "from_memory": statement.is_from_memory,
    }
