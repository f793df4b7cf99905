"""Whether a user's spans belong to the texts. Spans that are off by one would fail an audit with no error."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from auditor._data.cells import whole_number
from auditor._data.records.heatmap_rules import Fit, ScoredSpan, SpansByRow
from auditor._data.records.record import Record
from auditor._util.errors import AuditError
from auditor._util.words import word_spans

_RECORDS_TRIED = 500
_FEWEST_SPANS = 10  # below this, spans fit or miss by luck
_FAR_BETTER = 0.2


class _Shift(NamedTuple):
    row: int = 0
    start: int = 0
    end: int = 0


_AS_GIVEN = _Shift()
_MISTAKES = {
    _Shift(row=1): "the next record. Rows count from 1, so add 1 to each",
    _Shift(row=-1): "the record before. Rows count records, not the header, so subtract 1 from each",
    _Shift(end=1): "the words if end is one higher. A span is text[start:end], so add 1 to each end",
    _Shift(start=-1): "the words if start is one lower. Offsets count from 0, so subtract 1 from each start",
    _Shift(start=-1, end=-1): "the words one character earlier. Offsets count from 0, so subtract 1 from each",
}
_OFFSETS = "Rows count from 1, and offsets count characters (not words or bytes) of that record's own text, from 0."


class SpanRules:
    def check_columns(self, name: str, columns: Collection[str]) -> None:
        """Texts need only those that every table of heatmaps has."""

    def segment_in(self, cell: Any, where: str) -> int:
        segment = 0 if cell in (None, "") else whole_number(cell)
        if segment is None or segment not in (0, 1):
            raise AuditError(f"{where}: segment must be 0 for the text, or 1 for its pair. Fix that entry.")
        return segment

    def without_repeats(self, name: str, row: int, spans: list[ScoredSpan]) -> list[ScoredSpan]:
        """The byte-level pieces of one character share its offsets, and add up. Anything else is a second heatmap."""
        merged: dict[tuple[int, int, int], ScoredSpan] = {}
        for span in spans:
            place = span.segment, span.start, span.end
            if place in merged:
                if span.end - span.start > 2:
                    raise AuditError(
                        f"{name} scores the same characters of record {row} twice. "
                        "Keep one heatmap for each record: that of the predicted class."
                    )
                span = span._replace(score=span.score + merged[place].score, text=None)
            merged[place] = span
        return list(merged.values())

    def fit(self, name: str, by_row: SpansByRow) -> Fit:
        return _SpanFit(name, by_row)


class _SpanFit:
    """Shown every record in turn, it tries the spans as given and under each common mistake."""

    def __init__(self, name: str, by_row: SpansByRow) -> None:
        self._name, self._by_row = name, by_row
        self._tried_rows = set(sorted(by_row)[:_RECORDS_TRIED])
        self._edges_on_words: Counter[_Shift] = Counter()
        self._counts: Counter[str] = Counter()
        self._fault: str | None = None

    def add(self, record: Record) -> None:
        texts = (record.text,) if record.pair is None else (record.text, record.pair)
        spans = self._by_row.get(record.row, ())
        self._fault = self._fault or _fault_in(spans, texts, record.row)
        shifts = [shift for shift in (_AS_GIVEN, *_MISTAKES) if record.row - shift.row in self._tried_rows]
        words = [word_spans(text) for text in texts] if shifts else []
        for segment, (text, found) in enumerate(zip(texts, words, strict=False)):
            starts, ends = {start for start, _ in found}, {end for _, end in found}
            # Some tokenizers count the space before a word, or after it, as part of it.
            spaced_starts = starts | {start - 1 for start in starts if text[start - 1 : start] == " "}
            for shift in shifts:
                for span in self._by_row[record.row - shift.row]:
                    if span.segment == segment and span.end + shift.end <= len(text):
                        start, end = span.start + shift.start, span.end + shift.end
                        end -= shift == _AS_GIVEN and start in starts and text[end - 1] == " "
                        self._edges_on_words[shift] += (start in spaced_starts) + (end in ends)
        if _AS_GIVEN in shifts:
            self._tally(spans, texts)

    def _tally(self, spans: Sequence[ScoredSpan], texts: Sequence[str]) -> None:
        slices = [(span, "".join(texts[span.segment : span.segment + 1])[span.start : span.end]) for span in spans]
        self._counts.update(
            spans=len(spans),
            wide=sum(span.end - span.start > 1 for span in spans),
            named=sum(bool(span.text and _letters(span.text)) for span in spans),
            confirmed=sum(bool(span.text and _letters(span.text)) and _agrees(span.text, cut) for span, cut in slices),
            covered=sum(len(cut) for _, cut in slices),
            characters=sum(len("".join(text.split())) for text in texts[: 1 + max(span.segment for span in spans)]),
        )

    def check(self, records: int) -> None:
        counts = self._counts
        if max(self._by_row) > records:
            self._fault = self._fault or f"names record {max(self._by_row):,}, and the data has {records:,}"
        confirmed = counts["named"] > 0 and counts["confirmed"] >= 0.8 * counts["named"]
        if confirmed and not self._fault:
            return
        edges = 2 * sum(len(self._by_row[row]) for row in self._tried_rows)
        fit = self._edges_on_words[_AS_GIVEN] / edges
        likeliest = max(_MISTAKES, key=lambda shift: self._edges_on_words[shift])
        enough = counts["spans"] >= _FEWEST_SPANS
        if (enough or self._fault) and self._edges_on_words[likeliest] / edges >= max(0.8, fit + _FAR_BETTER):
            raise AuditError(f"The spans in {self._name} do not fit the texts, but they fit {_MISTAKES[likeliest]}.")
        if self._fault:
            raise AuditError(f"{self._name} {self._fault}. {_OFFSETS}")
        if counts["named"]:
            raise AuditError(
                f"Only {counts['confirmed']:,} of {counts['named']:,} words named in {self._name} stand at their "
                f"offsets. {_OFFSETS} If the offsets are right, drop the column of words."
            )
        by_character = not counts["wide"] and counts["covered"] >= 0.9 * counts["characters"]
        if enough and fit < 0.5 and not by_character:
            raise AuditError(
                f"Most spans in {self._name} start or end inside a word. {_OFFSETS} "
                "If the offsets are right, confirm them with a column 'text' that holds each span's characters."
            )


def _fault_in(spans: Sequence[ScoredSpan], texts: Sequence[str], row: int) -> str | None:
    for span in spans:
        if span.segment >= len(texts):
            return f"scores a second text of record {row}, which has one (name the other with --pair-field)"
        if span.end > len(texts[span.segment]):
            return f"has a span that ends at {span.end}, past the end of record {row}"
    return None


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text.lstrip("Ġ▁").casefold())))


def _agrees(shown: str | None, cut: str) -> bool:
    """Tokenizers change case and accents, and mark pieces with ## or Ġ."""
    return _letters(shown or "") == _letters(cut)
