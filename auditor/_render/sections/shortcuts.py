"""What to say of a search for shortcuts. Reliance is not always a fault, so it says only what was measured."""

from collections.abc import Iterator
from typing import NamedTuple

from auditor._render.sections.blocks import Fact
from auditor._results.shortcuts import Finding, OneText, Rate, Search, Witness
from auditor._util.wording import counted

_TEXTS = ("first", "second")
_AROUND = 60  # characters on either side of an edit


class Piece(NamedTuple):
    text: str
    edit: str = ""  # "added" or "removed"


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def interval(rate: Rate) -> str:
    return f"{percent(rate.low)[:-1]}-{percent(rate.high)}"


def headline(search: Search) -> str:
    others = [each for each in search.findings if not each.expected]
    if not others:
        besides = ", besides those that you expect" if search.findings else ""
        return f"No word, phrase or pair was confirmed to change predictions more than harmless words do{besides}."
    first = others[0]
    rate = first.inserting
    return (
        f"Adding {quoted(first)}{_in_which(search, first)} turns {percent(rate.value)} of the texts of other classes "
        f"into {first.label}. Harmless words turn {percent(rate.control)}."
    )


def advice(search: Search) -> str:
    if not search.findings:
        more = "" if search.about.train else " A trigger that these texts lack is found only with --train."
        return f"That does not prove that there is none.{more}"
    return (
        "A word that should decide the class is no fault: name such words with `--expected FILE`, to make room for "
        "others. To gate on one that should not, list it for `auditor check --irrelevant FILE`."
    )


def quoted(finding: Finding) -> str:
    words = [f'"{word}"' for word in finding.words]
    return (" and later " if " ... ".join(finding.words) == finding.phrase else " with ").join(words)


def where(search: Search, finding: Finding) -> str:
    """Which text of a pair has each of its parts. Empty for single texts."""
    return ", ".join(dict.fromkeys(_TEXTS[at] for at in finding.segments)) if len(search.about.columns) > 1 else ""


def key(search: Search) -> list[Fact]:
    findings, tested = search.findings, counted(search.about.tested, "candidate")
    entries = [
        Fact(
            "added", f"The texts of other classes that took this one. The 95% intervals hold for all {tested} at once."
        ),
        Fact("harmless", "The same, with harmless words of like frequency in its place."),
        Fact("removed", "The texts of this class that have it, and lose the class without it."),
    ]
    if any(each.part_effect is not None for each in findings):
        entries.append(Fact("one word", "The same as added, for the strongest of its words alone."))
    if any(len(each.words) > 1 for each in findings):
        entries.append(Fact("a + b", "Both, anywhere. In a ... b, they were added in that order."))
    return entries


def one_text(search: Search) -> list[str]:
    return [_of_one_text(search, each) for each in search.one_text]


def facts(search: Search) -> Iterator[Fact]:
    about = search.about
    cutoffs = ", ".join(f"{label} above {value:g}" for label, value in about.cutoffs.items())
    yield Fact("Model", about.model + (cutoffs and f", predicting {cutoffs}"))
    yield Fact("Data", about.data + (f"; further candidates from {about.train}" if about.train else ""))
    yield Fact(
        "Search",
        f"{counted(about.candidates, 'candidate')} were tried on {about.chosen_on:,} texts, and the best "
        f"{about.tested} on {about.confirmed_on:,} others. {len(search.findings)} held. Seed {about.seed}.",
    )


def change(witness: Witness) -> str:
    """It holds no text of the data."""
    did = "added" if any(each.text.strip() for each in witness.splices) else "removed"
    return (
        f"Row {witness.row}: with it {did}, {witness.prediction} goes from {witness.probability:.2f} to "
        f"{witness.probability_after:.2f}, and the prediction becomes {witness.prediction_after}."
    )


def passages(witness: Witness) -> list[list[Piece]]:
    """Each of its texts, shortened to what lies around the edits."""
    found = []
    for segment, text in enumerate(witness.texts):
        pieces, done = list[Piece](), 0
        for _, start, end, added in (each for each in witness.splices if each.segment == segment):
            pieces.append(Piece(_shortened(text[done:start], bool(pieces), True)))
            pieces += [Piece(text[max(start, done) : end], "removed"), Piece(added, "added" if added.strip() else "")]
            done = max(done, end)
        pieces.append(Piece(_shortened(text[done:], True, False)))
        found.append([piece for piece in pieces if piece.text])
    return found


def _shortened(text: str, keeps_start: bool, keeps_end: bool) -> str:
    return text if len(text) <= 2 * _AROUND else f"{text[:_AROUND] * keeps_start}\u2026{text[-_AROUND:] * keeps_end}"


def _in_which(search: Search, finding: Finding) -> str:
    which = where(search, finding)
    return which and (", one to each text," if "," in which else f" to the {which} text")


def _of_one_text(search: Search, alone: OneText) -> str:
    same, beside = alone.same, f', with "{alone.blank}" for the other,' if alone.blank else ""
    return (
        f"The {_TEXTS[alone.segment]} text ({search.about.columns[alone.segment]}) alone{beside} gives the same "
        f"prediction for {percent(same.value)} of {same.n:,} pairs ({interval(same)}). "
        f"Chance would give {percent(same.control)}."
    )
