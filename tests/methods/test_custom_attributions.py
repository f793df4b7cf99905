"""`--attributions`: the user's scores reach the right words, or are refused."""

import re

import numpy as np
import pytest
from data.test_data_formats import delimited, saved, workbook
from support import SAMPLE_MODEL, assert_refused, audited, cli, rows, sample_records, scores, write_jsonl

import auditor
from auditor._data import Fields, open_dataset
from auditor._data.heatmaps import read_heatmaps, with_heatmaps
from auditor._util.errors import AuditError

RECORDS = sample_records(24)
HEADER = ("row", "start", "end", "score")
WORDS = [
    (row, *word.span(), len(word[0]) / 8)
    for row, record in enumerate(RECORDS[:12], 1)
    for word in re.finditer(r"\w+", record["text"])
]


def audit(data, path, methods=("custom",)):
    options = {"methods": methods, "checks": ["erasure"], "examples": "all"}
    return auditor.audit(SAMPLE_MODEL, data, attributions=path, **options)


def table(folder, entries, header=HEADER, **dialect):
    return saved(folder, "heat.csv", delimited([header, *entries], **dialect))


def checked(path, records=RECORDS):
    dataset = open_dataset(records, Fields())
    return with_heatmaps(dataset, read_heatmaps(path, dataset))


def test_a_reports_own_scores_give_that_methods_numbers(tmp_path):
    own = auditor.audit(SAMPLE_MODEL, RECORDS, require="loo", methods="attention,loo", checks="erasure", out=tmp_path)
    path = tmp_path / "attributions.parquet"
    with pytest.raises(AuditError, match=r"several methods.*attributions\.parquet#"):
        audit(RECORDS, path)
    with pytest.raises(AuditError, match="Did you mean 'loo'"):
        audit(RECORDS, f"{path}#lo")

    def values(report, method):
        return [(row["row"], row["measure"], row["value"]) for row in rows(report.measurements, method=method)]

    for method in ("attention", "loo"):
        again = audit(RECORDS, f"{path}#{method}", ["custom", method])
        assert values(again, "custom") == values(again, method) != []
        assert np.array_equal(scores(again, "custom", 1), scores(own, method, 1))
        assert any("predicted class" in note for note in again.run["notes"]) == (method == "loo")


def test_pieces_add_up_and_each_word_of_a_phrase_has_its_score(tmp_path):
    data = [{"text": "skip this one"}, {"text": "The soup was really excellent"}]
    report = audit(data, table(tmp_path, [(2, 0, 0, 9), (2, 0, 8, 1), (2, 20, 25, 2), (2, 25, 29, 0.5)]))
    assert scores(report, "custom", 2).tolist() == [1, 1, 0, 0, 2.5]
    assert [example["row"] for example in audited(report)] == [2]
    notes = " ".join(report.run["notes"])
    assert "1 of 2 records" in notes and "1 span of no characters" in notes


def test_any_data_format_gives_the_same_heatmaps(tmp_path):
    dataset = open_dataset(RECORDS, Fields())
    expected = read_heatmaps(table(tmp_path, WORDS), dataset).by_row
    assert sum(map(len, expected.values())) == len(WORDS)
    german = [(*entry[:3], str(entry[3]).replace(".", ",")) for entry in WORDS]
    for path in (
        write_jsonl(tmp_path / "a.jsonl", [dict(zip(HEADER, map(float, entry), strict=True)) for entry in WORDS[::-1]]),
        saved(tmp_path, "a.xlsx", workbook(Scores=[[name.title() for name in HEADER], *WORDS])),
        saved(tmp_path, "a.txt", delimited([HEADER, *WORDS], delimiter=" ")),
        table(tmp_path, german, delimiter=";"),
    ):
        assert read_heatmaps(path, dataset).by_row == expected


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda row, start, end: (row - 1, start, end), "if yours count from 0, add 1"),
        (lambda row, start, end: (row - 1, start, end) if row > 3 else None, "add 1 to each"),
        (lambda row, start, end: (row + 1, start, end), "subtract 1 from each"),
        (lambda row, start, end: (row, start, end - 1), "add 1 to each end"),
        (lambda row, start, end: (row, start + 1, end + 1), "one character earlier"),
        (lambda row, start, end: (row, start // 2, start // 2 + 1), "inside a word"),
        (lambda row, start, end: (row + 5, start, end), "past the end of record"),
        (lambda row, start, end: (row + 100, start, end), "the data has 24"),
        (lambda row, start, end: (row + 0.5, start, end), "entry 1: row must be a whole number"),
        (lambda row, start, end: (row, end, start), "entry 1: end must be"),
    ],
)
def test_spans_made_for_other_texts_are_refused(tmp_path, change, words):
    entries = [(*place, score) for *old, score in WORDS if (place := change(*old))]
    with pytest.raises(AuditError, match=words):
        checked(table(tmp_path, entries))


def test_other_tokenizers_spans_are_accepted(tmp_path):
    pieces = [(row, at, min(at + 4, end), 1) for row, start, end, _ in WORDS for at in range(start, end, 4)]
    with_spaces = [(row, max(0, start - 1), end, score) for row, start, end, score in WORDS]
    characters = [(row, at, at + 1, 1) for row in range(1, 13) for at in range(len(RECORDS[row - 1]["text"]))]
    spaces_after = [
        (row, *word.span(), 1) for row in range(1, 13) for word in re.finditer(r"\S+ ?", RECORDS[row - 1]["text"])
    ]
    for entries in (pieces, with_spaces, spaces_after, characters):
        assert [record.row for record in checked(table(tmp_path, entries)).records()] == list(range(1, 13))


def test_a_column_of_words_is_checked_against_the_offsets(tmp_path):
    data, header = [{"text": "Cold tea"}, {"text": "Warm pie"}], (*HEADER, "token")
    assert (
        len(list(checked(table(tmp_path, [(1, 0, 4, 1, "cold"), (1, 4, 8, 2, "Ġtea")], header), data).records())) == 1
    )
    with pytest.raises(AuditError, match="0 of 2 words"):
        checked(table(tmp_path, [(1, 0, 4, 1, "warm"), (1, 5, 8, 2, "pie")], header), data)


@pytest.mark.parametrize(
    ("entries", "header", "words"),
    [
        ([(1, 0, 4, "nan")], HEADER, "entry 1: score must be a finite number"),
        ([(1, 0, 4, 1), (1, 5, 7, "")], HEADER, "entry 2: score"),
        ([(1, 0, 4, "1,234")], HEADER, "two ways"),
        ([(1, 0, 4, 1), (1, 0, 4, -1)], HEADER, "twice"),
        ([(1, 0, 4)], HEADER[:3], "column named 'score'"),
        ([], HEADER, "no scores"),
        ([(1, 0, 4, 1, 2)], (*HEADER, "segment"), "segment must be 0"),
        ([(1, 0, 4, 1, 1)], (*HEADER, "segment"), "--pair-field"),
    ],
)
def test_bad_entries_are_refused(tmp_path, entries, header, words):
    with pytest.raises(AuditError, match=words):
        checked(table(tmp_path, entries, header))


def test_copies_are_audited_with_a_heatmap_of_their_own_text_in_any_order(tmp_path):
    data = [{"text": "good soup"}, {"text": "good   soup"}, {"text": "good   soup"}]
    found = []
    for first, second in ((2, 3), (3, 2)):
        report = audit(data, table(tmp_path, [(first, 7, 11, 1), (second, 7, 11, 2)]))
        (example,) = audited(report)
        found.append(scores(report, "custom", example["row"]).tolist())
        assert any("1 heatmap of repeated inputs" in note for note in report.run["notes"])
    assert found[0] == found[1] and found[0] in ([0, 1], [0, 2])


def test_a_missing_file_is_bad_input(tmp_path):
    data = write_jsonl(tmp_path / "a.jsonl", RECORDS)
    run = cli("check", SAMPLE_MODEL, data, "--attributions", tmp_path / "absent.csv", "--out", tmp_path / "audit")
    assert_refused(run, "absent.csv")
