"""A batch, within the length of one comment."""

from collections.abc import Sequence

from auditor._render.formats.markdown.blocks import code, escaped, fact_list, folded, joined, quoted, table_of
from auditor._render.sections.batch import Batch
from auditor._render.sections.blocks import Fact
from auditor._render.sections.checkpoints import Audited, Checkpoint

_LONGEST_COMMENT = 65_000  # GitHub refuses one of over 65,536 characters


def of_batch(batch: Batch) -> str:
    """With as many checkpoints as fit, the best first."""
    shown = batch.ranked
    while len(comment := _comment(batch, shown)) > _LONGEST_COMMENT and shown:
        shown = shown[: len(shown) * 9 // 10]
    return comment


def _comment(batch: Batch, shown: Sequence[Checkpoint]) -> str:
    """Each list is cut to the same share as the checkpoints are. Facts that all the reports share are given once."""

    def fitting(lines: Sequence[str]) -> list[str]:
        room = -(-len(lines) * len(shown) // max(1, len(batch.checkpoints)))
        return [*lines[:room], *([f"{len(lines) - room} more do not fit in a comment."] if lines[room:] else [])]

    blocks = [f"### {batch.verdict.upper()}: {escaped(batch.answer)}"]
    blocks += quoted(Fact("Warning", warning) for warning in fitting(batch.all_warnings))
    blocks += map(escaped, [*fitting(batch.choice), *batch.reasons])
    blocks.append(table_of(batch.lineup.table(shown, in_full=True)))
    if left_out := len(batch.checkpoints) - len(shown):
        blocks.append(f"{left_out} more do not fit in a comment; summary.parquet has them all.")
    blocks += quoted(Fact("Error", error) for error in fitting(batch.errors))
    if key := list(batch.lineup.key(in_full=True)):
        blocks.append(fact_list(key))
    if changed := batch.changed:
        blocks += [f"**{changed.title}**", "\n".join(f"- {escaped(line)}" for line in fitting(changed.paragraphs))]
    if step := batch.next_step:
        blocks += [escaped(step.sentence), code(" ".join(step.command))]
    audited = [fact_list(batch.shared_facts), *(_own(batch, each) for each in shown if isinstance(each, Audited))]
    return joined([*blocks, folded("What was audited", "\n\n".join(audited))])


def _own(batch: Batch, checkpoint: Audited) -> str:
    facts = [fact for fact in checkpoint.facts if fact not in batch.shared_facts]
    return f"**{escaped(checkpoint.name)}**\n\n{fact_list([Fact('Reason', checkpoint.reason), *facts])}"
