"""A generator's record is shown as its documents, under the question and the statements of the answer."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from auditor._render.heatmaps import packed_heatmap
from auditor._render.plain_text import inert
from auditor._render.views.text import TextView, passages
from auditor._results.attributions import Attributions, Row
from auditor._results.statements import CITATIONS, DOCUMENTS, FAULTS, STATEMENTS


class SourcesView(TextView):
    scripts = ("statements.js",)
    explained = "the statement"
    how_to_read = "Beside a document, \u201ccited\u201d is the answer's claim, and \u201cused\u201d what hiding showed."
    without_text = "This report holds no text, so each statement and each part of a source is shown by its number."

    def packed_input(self, heatmaps: Attributions, example: Row) -> dict[str, Any]:
        row = example["row"]
        cases = {each["target"]: each for each in heatmaps.rows_of(CITATIONS, row)}
        statements = [
            {"text": each["text"] and inert(each["text"]), "cited": each["cited"], "from_memory": each["from_memory"]}
            | {"fault": FAULTS.get(case.get("fault", "")), "used": case.get("used")}
            | {
                "heatmaps": [
                    packed_heatmap(heatmaps.scores(row, name, target=each["target"])) for name in heatmaps.methods
                ]
            }
            for each in heatmaps.rows_of(STATEMENTS, row)
            for case in [cases.get(each["target"], {})]
        ]
        documents = [(each["start"], each["end"]) for each in heatmaps.rows_of(DOCUMENTS, row)]
        sources = packed_sources(example["pair"], example["text"], documents, heatmaps.units(row))
        return sources | {"statements": statements}

    def columns(self) -> str:
        fields, answer = self.info.data.fields, self.info.settings.answer_field
        return f"sources: {fields['text']}, question: {fields['pair']}" + (f", answer: {answer}" if answer else "")


def packed_sources(
    question: str | None, text: str | None, documents: Sequence[tuple[int, int]], units: Sequence[Row]
) -> dict[str, Any]:
    """A passage for each document."""
    starts = [start for start, _ in documents]
    places = [bisect_right(starts, unit["start"]) - 1 for unit in units]
    inside = [
        unit | {"segment": at, "start": unit["start"] - starts[at], "end": unit["end"] - starts[at]}
        for unit, at in zip(units, places, strict=True)
    ]
    numbers = [at + 1 for at in range(len(documents)) if text is not None or at in places]
    found = passages([text and text[start:end] for start, end in documents], inside)
    return {
        "question": question and inert(question),
        "passages": [each | {"number": number} for each, number in zip(found, numbers, strict=True)],
        "units": len(units),
        "marked": [],
    }
