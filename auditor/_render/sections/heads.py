"""What the audit of every head found."""

from collections.abc import Iterator, Sequence

from auditor._render.needed import needed
from auditor._render.sections.blocks import Cell, HeadMap, Row, Section, Table, Toned
from auditor._render.sections.phrases import CHANCE
from auditor._render.sections.titles import title_of
from auditor._results.attributions import Row as Head
from auditor._results.results import Results
from auditor._results.run import Confirmation, HeadsFacts
from auditor._util.wording import listed

_MAPS = {
    "win_rate": "How often it beats random words (chance is 0.50)",
    "uniform_shift": "Change in log-odds when flattened",
    "uniform_tvd": "Change in the output when flattened",
    "special": "Share on special tokens",
    "self": "Share on the token itself",
    "previous": "Share on the previous token",
    "next": "Share on the next token",
    "punctuation": "Share on punctuation",
    "other_sentence": "Share on the other sentence",
    "entropy": "Entropy, in nats",
}
_KEY = (
    "How often a head's top {units} beat random ones, in %; chance is 50. * is the best. heads.parquet also has each "
    "head's interval, pattern and effect when flattened."
)


def heads_section(results: Results) -> Section | None:
    if results.heads is None:
        return None
    facts, heads = needed(results.info.heads, "heads"), results.heads.to_pylist()
    units = results.info.terms.nouns.units
    return Section(
        f"Which heads point at {units} that matter?",
        tables=[_table(heads, facts.best)] if facts.best else [],
        key=_KEY.format(units=units) if facts.best else "",
        paragraphs=[" ".join(_findings(results, facts, heads, units))],
        charts={
            title: [HeadMap(title, heads, column, facts.best, CHANCE if column == "win_rate" else None)]
            for column, title in _MAPS.items()
            if any(head[column] is not None for head in heads)
        },
    )


def _table(heads: Sequence[Head], best: str) -> Table:
    numbers = range(1, max(head["head"] for head in heads) + 1)
    rows = [
        Row((f"layer {layer}", *(_cell(head, best) for head in heads if head["layer"] == layer)))
        for layer in dict.fromkeys(head["layer"] for head in heads)
    ]
    return Table(("head", *(f"{number:>3}" for number in numbers)), rows)


def _cell(head: Head, best: str) -> Cell:
    rate = "-" if head["win_rate"] is None else f"{100 * head['win_rate']:.0f}"
    if head["method"] == best:
        return Toned(f"{rate:>3}*", "best")
    return Toned(f"{rate:>3}", "strong" if head["low"] is not None and head["low"] > CHANCE else "faint")


def _findings(results: Results, facts: HeadsFacts, heads: Sequence[Head], units: str) -> Iterator[str]:
    """The best head, how it did on fresh examples, and whether it can be recommended."""
    if facts.cut_short:
        yield f"The time limit stopped the audit of the heads at {facts.examples} examples."
    if not facts.best:
        yield from [f"Hiding {units} changes no prediction, so the heads cannot be ranked."] if facts.examples else []
        return
    best = next(head for head in heads if head["method"] == facts.best)
    yield (
        f"{facts.best} did best: its top {units} beat random ones {best['win_rate']:.0%} of the time, on the "
        f"{best['n']} of {facts.examples} examples that react."
    )
    yield f"Being the best of {len(heads)} flatters it."
    again = needed(facts.confirmation, "confirmation")
    if not again.examples:
        yield f"It could not be confirmed on fresh examples, as {again.reason}: do not rely on it."
        return
    telling = [
        each
        for each in again.summary
        if None not in (each.value, each.low, each.high) and (each.measure == "win_rate" or each.verdict != "pass")
    ]
    figures = [
        f'"{title_of(results, results.definitions.measure(each.check + "." + each.measure))}" is '
        f"{each.value:.2f} ({each.low:.2f} to {each.high:.2f})"
        for each in sorted(telling, key=lambda each: each.measure != "win_rate")
    ]
    if figures:
        reacting = results.run["heads"]["confirmation"]["summary"][0].get("n")
        counted = "" if reacting is None else f"the {reacting} that react of "
        yield f"On {counted}{again.examples} fresh examples, {listed(figures)}."
    yield _advice(facts.best, again, units)


def _advice(best: str, again: Confirmation, units: str) -> str:
    if again.verdict == "pass":
        return f"That confirms it. If you show that head, audit with --require {best}"
    gating = [each for each in again.summary if each.required]
    failed = list(dict.fromkeys(each.check for each in gating if each.verdict == "fail"))
    if "erasure" in failed:
        return f"It fails there: its {units} do not beat random ones often enough. No head is recommended."
    if "permutation" in failed:
        they_matter = all(each.verdict == "pass" for each in gating if each.check == "erasure")
        opening = f"It points at {units} that matter, but its" if they_matter else "It fails there: its"
        return f"{opening} own weights do not drive the prediction. No head is recommended."
    if failed:
        return f"It fails {listed(failed)} there. No head is recommended."
    reason = next((each.reason for each in gating if each.verdict != "pass"), again.reason)
    return f"That does not confirm it ({reason}), so no head is recommended."
