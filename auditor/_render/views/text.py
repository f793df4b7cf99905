"""A text is shown as itself, with its words shaded. static/heatmap.js draws it."""

from collections.abc import Sequence
from typing import Any

from auditor._render.plain_text import inert
from auditor._render.views.view import View
from auditor._results.attributions import Attributions, Row

_LONGEST_TAIL = 200  # characters shown past the last word that the model read


class TextView(View):
    filter_hint = "Words, an id or a record's number"
    underlines = True
    without_text = "This report holds no text, so each word is shown by its number."

    def packed_input(self, heatmaps: Attributions, example: Row) -> dict[str, Any]:
        units = heatmaps.units(example["row"])
        answer = (example["prediction"] or "") if self.info.terms.predicts_text else None
        return {
            "passages": passages([example["text"], example["pair"]], units),
            "marked": marked_units(units, (example["target_start"], example["target_end"]), answer),
        }


def passages(texts: Sequence[str | None], units: Sequence[Row]) -> list[dict[str, Any]]:
    """For each text: where its units start among all, and the lengths of its gaps and words by turns."""
    found = []
    for segment, text in enumerate(texts):
        numbers = [number for number, unit in enumerate(units) if unit["segment"] == segment]
        if text is None and not numbers:
            continue
        pieces = _numbered(numbers) if text is None else _pieces(text, [units[number] for number in numbers])
        pieces = [inert(piece.replace("\r\n", "\n")) for piece in pieces]
        # In code points, and measured after escaping, which lengthens the text.
        found.append({"text": "".join(pieces), "cuts": list(map(len, pieces)), "first": numbers[0] if numbers else 0})
    return found


def marked_units(units: Sequence[Row], span: Sequence[int | None] | None, answer: str | None) -> list[int]:
    """The units of the entity or the answer that is explained. Its offsets do not say which text it is in."""
    if not span or span[0] is None:
        return []
    for segment in (0, 1):
        inside = [
            number
            for number, unit in enumerate(units)
            if unit["segment"] == segment and span[0] < unit["end"] and unit["start"] < span[1]
        ]
        words = "".join(units[number]["text"] or "" for number in inside)
        if inside and (answer is None or (answer and "".join(answer.split()) in "".join(words.split()))):
            return inside
    return []


def _pieces(text: str, units: Sequence[Row]) -> list[str]:
    pieces, done = [], 0
    for unit in units:
        # A token that has no place in the text is shown as itself.
        pieces += [text[done : unit["start"]], text[unit["start"] : unit["end"]] or f"\u27e8{unit['text']}\u27e9"]
        done = max(done, unit["end"])
    tail = text[done:]
    return [*pieces, f"{tail[:_LONGEST_TAIL]}…" if units and len(tail) > _LONGEST_TAIL else tail]


def _numbered(numbers: Sequence[int]) -> list[str]:
    """Stands in for a text that the report does not hold."""
    return [*(piece for number in numbers for piece in (" " if number > numbers[0] else "", f"#{number + 1}")), ""]
