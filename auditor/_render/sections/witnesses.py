"""Edits that anyone can replay: units that a heatmap left dark, and what taking them out does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from auditor._config.definitions import CITATIONS, MODEL
from auditor._render.views import view_of
from auditor._results import statements
from auditor._results.results import Results
from auditor._util.wording import listed

_SHOWN = 3  # for each method
_AROUND = 60  # characters on either side of a mark, and within it, in a headline


@dataclass(frozen=True)
class Witness:
    place: str  # the row and the offsets, and the change. It holds no cell of the data
    in_brackets: str  # the same for a reader who sees the text
    quote: str | None  # the text, with what was taken out in brackets
    edited: str | None
    spans: list[tuple[int, int, int]]  # segment, start and end
    figures: dict[str, Any]  # for a program; no cell either
    parts: Sequence[str] = ()  # of the quote, where each should have a line of its own


def witnesses(
    results: Results, methods: Sequence[str], most: int | None = _SHOWN, whole: bool = False
) -> list[Witness]:
    """`most` is for each method. Their texts are shortened, unless they are wanted whole."""
    rows = [] if results.witnesses is None else results.witnesses.to_pylist()
    own = (islice((row for row in rows if row["method"] == method), most) for method in methods)
    found = [_witness(results, row, whole) for each in own for row in each]
    cases = results.further_tables.get(statements.CITATIONS) if CITATIONS in methods else None
    faulty = [] if cases is None else [row for row in cases.to_pylist() if row["fault"]]
    miscited = [_miscited(row, whole) for row in faulty[:most]]
    return [*miscited, *found] if CITATIONS in methods[:1] else [*found, *miscited]


def _miscited(row: dict[str, Any], whole: bool) -> Witness:
    """The statement, the source that it cites and the source that it uses."""
    cited, used = (_documents(row[name]) for name in ("cited", "used"))
    place = f"Row {row['row']}: statement {row['target']} cites {cited}, but {statements.FAULTS[row['fault']]}."
    place += f" It rests on {used}." if row["used"] and row["used"] != row["cited"] else ""
    parts = {"Statement": row["text"], "Cited": row["cited_text"], "Used": row["used_text"]}
    quotes = [f'{label}: "{_cut(" ".join(text.split()), whole)}"' for label, text in parts.items() if text]
    figures = {"method": CITATIONS} | {name: row[name] for name in ("row", "target", "cited", "used", "fault")}
    return Witness(place, place, " ".join(quotes) or None, None, [], figures, quotes)


def _documents(numbers: Sequence[int]) -> str:
    return f"document{'s' * (len(numbers) > 1)} {listed([str(number) for number in numbers] or ['none'])}"


def _witness(results: Results, row: dict[str, Any], whole: bool) -> Witness:
    info, view = results.info, view_of(results.info)
    spans = list(zip(row["segments"], row["starts"], row["ends"], strict=True))
    put_in = row.get("insertions") or [""] * len(spans)
    edits = [(*span, new or "") for span, new in zip(spans, put_in, strict=True)]
    texts = [
        text and _marked(text, [edit[1:] for edit in edits if edit[0] == at], whole)
        for at, text in enumerate((row["text"], row["pair"]))
    ]
    before, after = row["prediction"], row["prediction_after"]
    answers = f" ({_cut(before, whole)} becomes {_cut(after, whole)})" if info.terms.predicts_text and before else ""
    answers = f' ("{_cut(before, whole)}")' if row.get("target") and before else answers
    opening, change, nouns = f"Row {row['row']}:", view.change(row), info.terms.nouns
    if row["method"] == MODEL:
        place = in_brackets = (
            f"{opening} {'with an edit at' if any(put_in) else 'without'} {view.where(spans)}, {change}."
        )
    else:
        unseen = f"which {row['method']} does not show"
        place = f"{opening} without {view.where(spans)}, {unseen}, {change}."
        taken_out = nouns.unit if len(spans) == 1 else nouns.units
        in_brackets = f"{opening} without the {taken_out} in brackets, {unseen}, {change}{answers}."
    names = ("row", "method", "segments", "starts", "ends", "probability", "probability_after")
    return Witness(
        place,
        in_brackets,
        " / ".join(filter(None, texts)) + answers or None,
        " / ".join(filter(None, (row["edited_text"], row["edited_pair"]))) or None,
        spans,
        {name: row[name] for name in names} | ({"target": row["target"]} if row.get("target") else {}),
    )


def _cut(text: str | None, whole: bool) -> str:
    text = text or ""
    return text if whole or len(text) <= _AROUND else f"{text[:_AROUND]}\u2026"


def _marked(text: str, edits: Sequence[tuple[int, int, str]], whole: bool) -> str:
    def pieces() -> Iterator[str]:
        done = 0
        for start, end, new in sorted(edits):
            old = _cut(text[start:end], whole)
            edit = (
                f"{old.strip()} -> {new.strip()}" if old.strip() and new else f"+{new.strip()}" if new else old.strip()
            )
            before, after = " " * (old or new).startswith(" "), " " * (old or new).endswith(" ")
            yield from (text[done:start], f"{before}[[{edit}]]{after}")
            done = end
        yield text[done:]

    parts = list(pieces())
    for at in range(0, 0 if whole else len(parts), 2):
        if len(parts[at]) > 2 * _AROUND:
            after_one, before_one = at > 0, at < len(parts) - 1
            parts[at] = f"{parts[at][:_AROUND] * after_one}\u2026{parts[at][-_AROUND:] * before_one}"
    return "".join(parts)
