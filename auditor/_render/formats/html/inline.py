"""An `Explainer`'s results, drawn inside a notebook's cell."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from auditor._render.formats.html.page import fill
from auditor._render.heatmaps import percents

_FOR, _AGAINST = "40,130,255", "255,140,20"  # blue and orange, which show on a light page and on a dark one
_LONGEST_TAIL = 200  # characters shown past the last word that the model read

Result = Mapping[str, Any]


class _Piece(NamedTuple):
    text: str
    style: str = ""
    title: str = ""


def inline_heatmaps(results: Sequence[Result], total: int) -> str:
    return fill("inline.html", shown=list(map(_drawn, results)), total=total)


def _drawn(result: Result) -> dict[str, Any]:
    prediction, levels = result["prediction"], percents(np.array(result["scores"])).tolist()
    heading = (
        "No prediction" if prediction is None else f"{prediction:.6g}" if isinstance(prediction, float) else prediction
    )
    shaded = [
        (unit, _Piece(unit["text"], _shade(level), f"{score:.3g}"))
        for unit, level, score in zip(result["units"], levels, result["scores"], strict=True)
    ]
    texts = [text for text in (result["text"], result["pair"]) if text is not None]
    return {
        "heading": heading,
        "remark": "; ".join(_remarks(result)),
        "passages": [
            list(_passage(text, [each for each in shaded if each[0]["segment"] == segment], result["truncated"]))
            for segment, text in enumerate(texts)
        ],
        "grid": [] if texts else _grid(shaded),
    }


def _remarks(result: Result) -> Iterator[str]:
    if result["probability"] is not None:
        yield f"probability {result['probability']:.3f}"
    if result["span"] and (entity := result["text"][slice(*result["span"])]) and result["pair"] is None:
        yield f'for "{entity}"'
    if result["skipped"]:
        yield f"no heatmap: {result['skipped']}"
    elif result["signed"]:
        yield f"{result['method']}: blue speaks for {result['target'] or 'a higher score'}, orange against"
    else:
        yield result["method"] + (
            f", for {result['target']}" if result["target"] != result["prediction"] and result["target"] else ""
        )
    if result["truncated"]:
        yield "cut short: the model did not read all of it"


def _shade(level: int) -> str:
    # Underlined as well, for those who cannot tell the colours apart.
    line = ";text-decoration:underline" if level <= -10 else ""
    return f"background:rgba({_AGAINST if level < 0 else _FOR},{abs(level) * 0.007:.3f}){line}"


def _passage(text: str, shaded: Sequence[tuple[Result, _Piece]], truncated: bool) -> Iterator[_Piece]:
    done = 0
    for number, (unit, piece) in enumerate(shaded):
        if gap := text[done : unit["start"]]:
            yield _unread(gap) if truncated and not number else _Piece(gap)
        yield piece
        done = max(done, unit["end"])
    if tail := text[done:]:
        yield _unread(tail) if truncated and shaded else _Piece(tail)


def _unread(text: str) -> _Piece:
    return _Piece(text if len(text) <= _LONGEST_TAIL else f"{text[:_LONGEST_TAIL]}…", "opacity:.45", "not read")


def _grid(shaded: Sequence[tuple[Result, _Piece]]) -> list[tuple[str, list[_Piece]]]:
    """A time series, as variables by steps."""
    steps = max((unit["end"] for unit, _ in shaded), default=0)
    rows = {unit["segment"]: (unit["text"], [_Piece("", title="missing")] * steps) for unit, _ in shaded}
    for unit, piece in shaded:
        rows[unit["segment"]][1][unit["start"]] = piece._replace(title=f"step {unit['start']}: {piece.title}")
    return [rows[segment] for segment in sorted(rows)]
