"""Edits that anyone can replay: units that a heatmap left dark, and what taking them out does."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from auditor._results.folder import DEFAULT_FOLDER
from auditor._results.results import Results

_SHOWN = 3  # for each method
_AROUND = 60  # characters on either side, in a headline


@dataclass(frozen=True)
class Witness:
    place: str  # the row and the offsets, and the change. It holds no cell of the data
    quote: str | None  # the text, with what was taken out in brackets
    edited: str | None
    figures: dict[str, Any]  # for a program; no cell either


def witnesses(results: Results, methods: Sequence[str], whole: bool = False) -> list[Witness]:
    """A few for each method, with their texts shortened; or all of them, whole."""
    rows = [] if results.witnesses is None else results.witnesses.to_pylist()
    own = (islice((row for row in rows if row["method"] == method), None if whole else _SHOWN) for method in methods)
    return [_witness(results, row, whole) for each in own for row in each]


def how_to_see(folder: str | None) -> str:
    return shlex.join(["auditor", "report", folder or DEFAULT_FOLDER, "--witnesses"])


def _witness(results: Results, row: dict[str, Any], whole: bool) -> Witness:
    info, spans = results.info, list(zip(row["segments"], row["starts"], row["ends"], strict=True))
    if info.model.variables is not None:
        where = ", ".join(f"variable {segment} at step {start}" for segment, start, _ in spans)
    else:
        where = "characters " + ", ".join(f"{a}-{b}{' of the second text' * segment}" for segment, a, b in spans)
    before, after = row["prediction"], row["prediction_after"]
    if info.terms.predicts_text:
        change = "the answer changes"
    elif row["probability"] is None:
        change = f"the score goes from {before} to {after}"
    else:
        change = f"{before} falls from {row['probability']:.2f} to {row['probability_after']:.2f}"
        change += "" if after == before else f", and the prediction becomes {after}"
    texts = [
        text and _marked(text, [s[1:] for s in spans if s[0] == at], whole)
        for at, text in enumerate((row["text"], row["pair"]))
    ]
    answers = f" ({before} becomes {after})" if info.terms.predicts_text and before else ""
    names = ("row", "method", "segments", "starts", "ends", "probability", "probability_after")
    return Witness(
        f"Row {row['row']}: without {where}, which {row['method']} does not show, {change}.",
        " / ".join(filter(None, texts)) + answers or None,
        " / ".join(filter(None, (row["edited_text"], row["edited_pair"]))) or None,
        {name: row[name] for name in names},
    )


def _marked(text: str, spans: Sequence[tuple[int, int]], whole: bool) -> str:
    def pieces() -> Iterator[str]:
        done = 0
        for start, end in sorted(spans):
            yield from (text[done:start], f"[[{text[start:end]}]]")
            done = end
        yield text[done:]

    parts = list(pieces())
    for at in range(0, 0 if whole else len(parts), 2):
        if len(parts[at]) > 2 * _AROUND:
            after_one, before_one = at > 0, at < len(parts) - 1
            parts[at] = f"{parts[at][:_AROUND] * after_one}\u2026{parts[at][-_AROUND:] * before_one}"
    return "".join(parts)
