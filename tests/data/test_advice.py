"""Doing what a message says leads on."""

import json
import re
import shlex

import pyarrow.parquet as pq
import pytest
from test_data_columns import records
from test_data_formats import HEADER, PAIRS, columnar, delimited, lines, read, saved, workbook
from test_series_steps import pulses, table

from auditor import AuditError

OPTION = r"--(text|pair|label)-field ('[^']+'|(?!one\b)[\w-]+)"
TOPICS = [(text, {"positive": "sports", "negative": "money"}[label]) for text, label in PAIRS]


def csv_of(columns, header=True):
    rows = records(columns)
    return delimited([rows[0]] * header + [row.values() for row in rows])


def said(data, **fields):
    try:
        return " ".join(read(data, **fields)[0].notes)
    except AuditError as error:
        return str(error)


@pytest.mark.parametrize(
    "content",
    [
        csv_of("a:prose b:short"),
        csv_of("a:prose b:short c:class", header=False),
        csv_of("0:prose 1:short"),
        csv_of("text:prose Text:short"),
        csv_of("text:prose hypothesis:short label:bit"),
        csv_of("premise:prose text:short label:bit"),
        csv_of("text:prose reply:short label:bit"),
        csv_of("text:prose -reply:short label:bit"),
        csv_of("text:prose premise:short hypothesis:short"),
        csv_of("text:prose label:bit gold_label:class"),
        csv_of("x:prose a:bit b:class", header=False),
        csv_of("id:bit hour:id pulse:id death:bit outcome:bit"),
        "text,text,label\na b,c d,1\n",
        lines("{label} {text}", TOPICS),
        "0 a b\n1 c d\n" * 9 + "e f\n",
    ],
    ids=lambda content: content[:30],
)
def test_each_option_that_is_offered_settles_it(tmp_path, content):
    path = saved(tmp_path, "data.csv" if "," in content.partition("\n")[0] else "data", content)
    offers = [offer[0] for offer in re.finditer(f"{OPTION}( --pair-field ('[^']+'|[\\w-]+))?", said(path))]
    assert offers
    for offer in offers:
        fields = {role: shlex.split(value)[0] for role, value in re.findall(OPTION, offer)}
        dataset, found = read(path, **fields)
        assert found and (dataset.fields.pair is not None) == ("pair" in fields)


@pytest.mark.parametrize("content", [csv_of("text:prose label:bit"), csv_of("Bewertung:prose Stimmung:class")])
def test_each_column_that_is_listed_can_be_named(tmp_path, content):
    path = saved(tmp_path, "data", content)
    for name in said(path, text="absent").rpartition(": ")[2].removesuffix(".").split(", "):
        assert read(path, text=name, label="none")[1]


def test_a_path_that_is_offered_opens(tmp_path):
    book = saved(tmp_path, "a.xlsx", workbook(train=HEADER + PAIRS, test=HEADER + PAIRS))
    assert read(re.search("as in '(.*)'", said(book))[1])[1] == PAIRS
    for name in ("README.md", "test.parquet", "train.parquet"):
        saved(tmp_path, name, columnar(pq.ParquetWriter))
    assert read(re.search(r"such as (.*)\.$", said(tmp_path))[1])[1] == PAIRS


def test_a_path_reaches_into_lists(tmp_path):
    data = [{"text": text, "marks": [{"value": label}]} for text, label in PAIRS]
    as_csv = saved(tmp_path, "a.csv", delimited([data[0], *((row["text"], json.dumps(row["marks"])) for row in data)]))
    offered = re.search(r"as in (\S+)\.", said(data, label="marks.value"))[1]
    for path in (offered, "marks[0].value"):
        assert read(data, label=path)[1] == read(as_csv, label=path)[1] == PAIRS


@pytest.mark.parametrize(
    ("before", "remedy", "after"),
    [
        ("00:00 01:00 02:05 03:00", "Round 'time'", "00:00 01:00 02:00 03:00"),
        ("00:00 01:00 01:30 02:00 03:00 04:00", "add an empty row", "00:00 00:30 01:00 01:30 02:00 02:30 03:00"),
        ("23:00 01:00 22:00 00:00", "in the order of time", "22:00 23:00 00:00 01:00"),
        ("23:00 01:00 22:00", "write dates", "2024-01-31T23:00 2024-02-01T01:00 2024-01-31T22:00"),
        ("2024-01-01 2024-02-01 2024-03-04 2024-04-01", "year and month", "2024-01 2024-02 2024-03 2024-04"),
    ],
)
def test_steps_that_are_mended_as_told_are_read(before, remedy, after):
    assert remedy in said(table(before)) and pulses(table(after))


def test_series_that_are_mended_as_told_are_read(tmp_path):
    def rows(name):
        return [{"id": n, name: "ab"[n // 2], "hour": n % 2, "pulse": n} for n in range(4)]

    assert pulses(rows(re.search(r"the name '(\w+)'", said(rows("person")))[1])) == [[0, 1], [2, 3]]
    content = "id;hour;dose\na;0;1.125\na;1;2\n"
    assert "add a 0" in said(saved(tmp_path, "a.csv", content))
    assert pulses(saved(tmp_path, "a.csv", content.replace("1.125", "1.1250"))) == [[1.125, 2]]
