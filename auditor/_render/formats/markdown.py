"""The report for a pull request comment: the answer and what gates, with the rest folded away."""

import re
from collections.abc import Iterable, Sequence
from html import escape

from auditor._render.plain_text import inert
from auditor._render.sections.audit import Account
from auditor._render.sections.batch import GRAVEST_FIRST, Batch
from auditor._render.sections.blocks import Cell, Fact, Row, Section, Table, Toned, text_of, verdict_cell
from auditor._render.sections.checkpoints import Audited, Checkpoint
from auditor._render.sections.measures import gating_table
from auditor._render.sections.methods import methods_in_brief

_LONGEST_COMMENT = 65_000  # GitHub refuses one of over 65,536 characters
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|^[#+-](?=[# ])|(?<![^\W_])_|_(?![^\W_])")
# GitHub and GitLab turn these into mentions, references, links and emoji even when they are escaped.
_LINKED = re.compile(r"[@#!%:](?=[^\s\d])|[@#!](?=\d)|(?<=www)\.", re.IGNORECASE)


def of_audit(account: Account) -> str:
    overview, said = account.overview, account.overview.headline
    blocks = [f"### {said.verdict.upper()}: {_text(said.answer)}"]
    blocks += _quoted(Fact("Warning", warning) for warning in said.warnings)
    blocks += map(_text, said.reasons)
    if said.witnesses:
        blocks += ["\n".join(f"- {_text(each.place)}" for each in said.witnesses), _code(overview.to_see_witnesses)]
    blocks += [_table(gating_table(overview.gating)), _text(said.passed)]
    for step in said.next_steps:
        blocks += [_text(step.sentence), _code(" ".join(step.command))]
    sections = (methods_in_brief(account.comparison), account.costs, account.slices, account.regression)
    blocks += map(_section, filter(None, [*sections, *account.generic]))
    facts = [*overview.facts, *(Fact("Note", note) for note in overview.notes)]
    return _joined([*blocks, _folded("What was audited", _facts(facts))])


def of_batch(batch: Batch) -> str:
    """With as many checkpoints as fit, the gravest for certain."""
    checkpoints = batch.checkpoints
    shown = sorted(range(len(checkpoints)), key=lambda number: GRAVEST_FIRST.index(checkpoints[number].verdict))
    while len(comment := _comment(batch, [checkpoints[at] for at in sorted(shown)])) > _LONGEST_COMMENT and shown:
        shown = shown[: len(shown) * 9 // 10]
    return comment


def _comment(batch: Batch, shown: Sequence[Checkpoint]) -> str:
    """Facts that all the reports share are given once."""
    shared, rows, details = batch.shared_facts, [], []
    for each in shown:
        said = [each.reason]
        if isinstance(each, Audited):
            said = [each.figures, *(f"{doubt.label}: {doubt.text}" for doubt in each.doubts if doubt not in shared)]
            own = [fact for fact in each.facts if fact not in shared]
            details += [f"**{_text(each.name)}**\n\n{_facts(own)}"] if own else []
        rows.append(Row((each.name, verdict_cell(each.verdict), ". ".join(said))))
    left_out = len(batch.checkpoints) - len(shown)
    return _joined(
        [
            f"### Checkpoints: {', '.join(f'{count} {verdict}' for verdict, count in batch.counts.items())}",
            *_quoted(doubt for each in batch.audited[:1] for doubt in each.doubts if doubt in shared),
            _table(Table(("Checkpoint", "Verdict", "What gates, with 95% intervals"), rows)),
            *([f"{left_out} more do not fit in a comment; summary.parquet has them all."] if left_out else []),
            _folded("What was audited", "\n\n".join([_facts(shared), *details])),
        ]
    )


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(blocks) + "\n"


def _section(section: Section) -> str:
    paragraphs = [_text(text) for text in (section.key, *section.paragraphs) if text]
    return _folded(section.title, "\n\n".join([*map(_table, section.tables), *paragraphs]))


def _table(table: Table) -> str:
    rows = [list(map(_cell, row.cells)) for row in (*table.rows, *table.remarks)]
    lines = [list(map(_text, table.headings)), ["---"] * len(table.headings), *rows]
    caption = f"{_text(table.caption)}\n\n" if table.caption else ""
    return caption + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(cell: Cell) -> str:
    """With no colour, capitals make a verdict other than a pass stand out."""
    return _text(cell.text.upper() if isinstance(cell, Toned) and cell.tone != "pass" else text_of(cell))


def _quoted(facts: Iterable[Fact]) -> list[str]:
    return [f"> **{label}:** {_text(fact)}" for label, fact in facts]


def _facts(facts: Iterable[Fact]) -> str:
    return "\n".join(f"- **{_text(label)}:** {_text(fact)}" for label, fact in facts)


def _folded(title: str, content: str) -> str:
    """The title is within HTML, where a backslash escapes nothing."""
    summary = _LINKED.sub(r"\g<0>&#8203;", escape(" ".join(inert(title).split()), quote=False))
    return f"<details>\n<summary>{summary}</summary>\n\n{content}\n\n</details>"


def _code(command: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
    return f"{fence}sh\n{inert(command)}\n{fence}"


def _text(text: str) -> str:
    """One line that renders as itself. A zero-width space is what stops a mention or a link."""
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(inert(text).split()))
    return _LINKED.sub(r"\g<0>&#8203;", escaped)
