"""One audit: the answer and what gates, with the rest folded away."""

from dataclasses import replace

from auditor._render.formats.markdown.blocks import (
    code,
    escaped,
    fact_list,
    folded,
    folded_section,
    joined,
    quoted,
    table_of,
)
from auditor._render.sections.audit import Account
from auditor._render.sections.blocks import Fact
from auditor._render.sections.measures import gating_table


def of_audit(account: Account) -> str:
    overview, said = account.overview, account.overview.headline
    blocks = [f"### {said.verdict.upper()}: {escaped(said.answer)}"]
    blocks += quoted(Fact("Warning", warning) for warning in said.warnings)
    blocks += map(escaped, said.reasons)
    if said.witnesses:
        blocks += ["\n".join(f"- {escaped(each.place)}" for each in said.witnesses), code(overview.to_see_witnesses)]
    blocks += [table_of(gating_table(overview.gating)), escaped(said.passed)]
    for step in said.next_steps:
        blocks += [escaped(step.sentence), *([code(" ".join(step.command))] if step.command else [])]
    glance = account.glance.section()
    sections = [glance and replace(glance, title="Every method, best first"), account.methods, account.slices]
    blocks += map(
        folded_section, filter(None, [*sections, account.costs, account.regression, account.heads, *account.generic])
    )
    facts = [*overview.facts, *(Fact("Note", note) for note in overview.notes)]
    return joined([*blocks, folded("What was audited", fact_list(facts))])
