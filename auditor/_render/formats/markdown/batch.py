"""A batch, within the length of one comment."""

from collections.abc import Sequence

from auditor._render.formats.markdown.blocks import escaped, fact_list, folded, joined, quoted, table_of
from auditor._render.sections.batch import GRAVEST_FIRST, Batch
from auditor._render.sections.blocks import Row, Table, verdict_cell
from auditor._render.sections.checkpoints import Audited, Checkpoint

_LONGEST_COMMENT = 65_000  # GitHub refuses one of over 65,536 characters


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
            details += [f"**{escaped(each.name)}**\n\n{fact_list(own)}"] if own else []
        rows.append(Row((each.name, verdict_cell(each.verdict), ". ".join(said))))
    left_out = len(batch.checkpoints) - len(shown)
    return joined(
        [
            f"### Checkpoints: {', '.join(f'{count} {verdict}' for verdict, count in batch.counts.items())}",
            *quoted(doubt for each in batch.audited[:1] for doubt in each.doubts if doubt in shared),
            table_of(Table(("Checkpoint", "Verdict", "What gates, with 95% intervals"), rows)),
            *([f"{left_out} more do not fit in a comment; summary.parquet has them all."] if left_out else []),
            folded("What was audited", "\n\n".join([fact_list(shared), *details])),
        ]
    )
