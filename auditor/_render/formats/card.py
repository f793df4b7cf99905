"""A section for a model card, in Markdown. Its first and last lines let a script replace it within the card."""

from collections.abc import Iterable

from auditor._render.formats.markdown.blocks import escaped, fact_list, joined, section_blocks, table_of
from auditor._render.sections.audit import Account
from auditor._render.sections.card import card
from auditor._results.destinations import CARD_END, CARD_START


def of_audit(account: Account) -> str:
    said = card(account)
    blocks = [CARD_START, "## Explanations", f"**{said.verdict.upper()}:** {escaped(said.answer)}"]
    blocks += [*map(escaped, said.claims), table_of(said.gating)]
    blocks += ["### What it covers", _bullets(said.covers), *(section_blocks(said.slices) if said.slices else ())]
    blocks += ["### Limits", _bullets(said.limits), "### Change since the baseline"]
    blocks += section_blocks(said.change) if said.change else ["It was not compared with an earlier release."]
    return joined([*blocks, "### What was audited", fact_list(said.facts), CARD_END])


def _bullets(sentences: Iterable[str]) -> str:
    return "\n".join(f"- {escaped(sentence)}" for sentence in sentences)
