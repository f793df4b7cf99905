"""What each edit of the words that must not matter did to the model."""

from auditor._render.sections.blocks import Row, Section, Table
from auditor._render.sections.phrases import question
from auditor._results.invariance import Edited, edits_in
from auditor._results.results import Results

CHECK = "invariance"
_MOST_ROWS = 20


def worst_edit(results: Results) -> list[str]:
    """A sentence that names it, since the check's figure does not."""
    tested = [each for each in _edits(results) if each.decides and each.changed]
    worst = max(tested, key=lambda each: (each.low or 0, each.changed or 0), default=None)
    return [f"{worst.action} changes {worst.changed:.0%} of {worst.n:,} predictions."] if worst else []


def invariance_section(results: Results) -> Section | None:
    if not (edits := _edits(results)):
        return None
    shown = edits[:_MOST_ROWS]
    rows = [
        Row((each.action, f"{each.changed:.2f} [{each.low:.2f},{each.high:.2f}]", f"{each.n:,}"))
        for each in shown
        if each.changed is not None
    ]
    remarks = [Row((each.action, f"does not count as tested: {each.untested}.")) for each in shown if each.untested]
    more = f" invariance.parquet has {len(edits) - len(shown):,} more." if len(edits) > len(shown) else ""
    return Section(
        question(results, CHECK),
        tables=[Table(("edit", "predictions changed", "n"), rows, numbers=(2,), remarks=remarks)],
        key=f"The worst come first, each with its 95% interval. n is the texts that were edited.{more}",
    )


def _edits(results: Results) -> list[Edited]:
    table = results.further_tables.get(CHECK)
    return [] if table is None else edits_in(table)
