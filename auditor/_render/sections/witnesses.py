"""Edits that anyone can replay: units that a heatmap left dark, and what taking them out does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from auditor._config.definitions import MODEL
from auditor._render.views import view_of
from auditor._results.results import Results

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


def witnesses(
    results: Results, methods: Sequence[str], most: int | None = _SHOWN, whole: bool = False
) -> list[Witness]:
    """`most` is for each method. Their texts are shortened, unless they are wanted whole."""
    rows = [] if results.witnesses is None else results.witnesses.to_pylist()
    own = (islice((row for row in rows if row["method"] == method), most) for method in methods)
    return [_witness(results, row, whole) for each in own for row in each]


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
    opening, change, nouns = f"Row {row['row']}:", view.change(row), info.terms.nouns
    if row["method"] == MODEL:
        place = f"{opening} with an edit at {view.where(spans)}, {change}."
        in_brackets = f"{opening} with the edit in brackets, {change}."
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
        {name: row[name] for name in names},
    )


def _cut(text: str | None, whole: bool) -> str:
    text = text or ""
    return text if whole or len(text) <= _AROUND else f"{text[:_AROUND]}\u2026"


def _marked(text: str, edits: Sequence[tuple[int, int, str]], whole: bool) -> str:
    def pieces() -> Iterator[str]:
        done = 0
        for start, end, new in sorted(edits):
            old = _cut(text[start:end], whole)
            yield from (text[done:start], f"[[{f'{old} -> ' if old else '+'}{new.strip()}]]" if new else f"[[{old}]]")
            done = end
        yield text[done:]

    parts = list(pieces())
    for at in range(0, 0 if whole else len(parts), 2):
        if len(parts[at]) > 2 * _AROUND:
            after_one, before_one = at > 0, at < len(parts) - 1
            parts[at] = f"{parts[at][:_AROUND] * after_one}\u2026{parts[at][-_AROUND:] * before_one}"
    return "".join(parts)
