"""Files that a spreadsheet, or a library that writes for one, has changed."""

import io
import re
import zipfile

import pytest
from test_data_formats import HEADER, PAIRS, delimited, read, saved, workbook

from auditor import AuditError

PLAIN = [(f"plain words {n}", "positive") for n in range(1200)]
AWKWARD = [("good, but slow", "positive"), ('a "fine" mess', "negative"), ("two\nlines", "negative")]
SEMICOLONS = [("dull; too long", "negative"), ("well, yes; and no", "positive")]


def resaved(content):
    rows = [line.split(";") for line in content.splitlines()]
    return delimited([row + [""] * (max(map(len, rows)) - len(row)) for row in rows], delimiter=";")


def with_sheet(content, pattern, replacement):
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result, "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(pattern, replacement, old.read(name)))
    return result.getvalue()


@pytest.mark.parametrize("header", [HEADER, []])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "pairs", [PAIRS + AWKWARD, PAIRS + AWKWARD + SEMICOLONS, PLAIN[:9] + SEMICOLONS[:1], PLAIN + AWKWARD]
)
def test_a_comma_file_saved_again_with_semicolons_gives_the_same_records(tmp_path, pairs, order, header):
    content = delimited([row[::order] for row in header + pairs])
    dataset, records = read(saved(tmp_path, "a.csv", resaved(content)))
    assert records == pairs and "saved again with semicolons" in dataset.notes[-1]
    assert not read(saved(tmp_path, "a.csv", content))[0].notes


@pytest.mark.parametrize("header", [[("text",)], []])
def test_one_column_of_quoted_prose_is_left_whole(tmp_path, header):
    texts = [f"Dish {n} was good, but waiter {n} was slow" for n in range(9)]
    assert read(saved(tmp_path, "a.csv", delimited(header + [(text,) for text in texts])))[1] == [
        (text, None) for text in texts
    ]


@pytest.mark.parametrize("saved_value", [b"<v />", b"<v>0</v>"])
@pytest.mark.parametrize(("row", "cell"), [(("=) a happy film", "positive"), "A26"), (("a happy film", "=B2"), "B26")])
def test_a_formula_with_no_saved_value_is_refused_where_it_is_read(tmp_path, row, cell, saved_value):
    content = with_sheet(workbook(Data=[*HEADER, *PAIRS, row]), rb"<v ?/>|<v></v>", saved_value)
    with pytest.raises(AuditError, match=f"cell {cell} is a formula with no saved value"):
        read(saved(tmp_path, "a.xlsx", content))


@pytest.mark.parametrize("rows", [[("=Other!A1", "=Other!B1")] * 3, [("Bewertung", "label"), ("=Other!A1", 1)]])
def test_a_text_column_of_nothing_but_formulas_is_refused_for_that(tmp_path, rows):
    with pytest.raises(AuditError, match="formula with no saved value"):
        read(saved(tmp_path, "a.xlsx", workbook(Data=rows)))


def test_an_unused_column_of_formulas_does_no_harm(tmp_path):
    rows = [("text", "label", "length"), *((*pair, "=LEN(A2)") for pair in PAIRS)]
    dataset, records = read(saved(tmp_path, "a.xlsx", workbook(Data=rows)))
    assert records == PAIRS and "24 formulas with no saved value" in dataset.notes[0]


def test_saved_values_of_formulas_are_read(tmp_path):
    content = workbook(Data=[*HEADER, ("a b", "=0"), ("c d", "=1"), ("e f", '=""')])
    content = with_sheet(content, rb"<f>(\d)</f>(<v ?/>|<v></v>)", rb"<f>\1</f><v>\1</v>")
    content = with_sheet(content, rb'<c r="B4"', b'<c r="B4" t="str"')
    assert read(saved(tmp_path, "a.xlsx", content))[1] == [("a b", "0"), ("c d", "1"), ("e f", None)]


def test_an_error_cell_is_no_text_and_no_label(tmp_path):
    dataset, records = read(saved(tmp_path, "a.xlsx", workbook(Data=[*HEADER, ("#NAME?", 1), ("a b", "#N/A")])))
    assert records == [("", "1"), ("a b", None)]
    assert dataset.notes == ["2 error cells, such as #N/A, counted as empty: 1 in 'text', 1 in 'label'."]
