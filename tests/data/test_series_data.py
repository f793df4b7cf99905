"""Time series as lists in a record, and as a table with a row for each step."""

import csv
import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from made_up import VARIABLES, long_form, retain, save_retain, stays
from support import SAMPLE_DATA, SAMPLE_MODEL, assert_refused, audited, cli, rows, write_jsonl

import auditor
from auditor import AuditError
from auditor._data import Fields, open_dataset

RECORDS = stays(6)
QUICK = {"methods": "attention", "checks": "erasure"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_retain(tmp_path_factory.mktemp("series") / "model.pt", retain("retain"))


def write_csv(path, table, delimiter=",", spell=lambda value: value):
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerows([list(table[0]), *([spell(value) for value in row.values()] for row in table)])
    return path


def read(data):
    return {record.id: (record.key, str(record.label)) for record in open_dataset(data, Fields()).records()}


def with_step(spell):
    return [row | {"step": spell(row["step"])} for row in long_form(RECORDS)]


def test_every_layout_gives_the_same_records(tmp_path):
    table = long_form(RECORDS)
    pq.write_table(pa.Table.from_pylist(table), tmp_path / "long.parquet")
    pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "nested.parquet")
    forms = {
        "JSON Lines": write_jsonl(tmp_path / "data.jsonl", RECORDS),
        "nested Parquet": tmp_path / "nested.parquet",
        "lists in CSV": write_csv(tmp_path / "nested.csv", RECORDS),
        "arrays": [record | {"series": np.array(record["series"], dtype=float)} for record in RECORDS],
        "long Parquet": tmp_path / "long.parquet",
        "long CSV": write_csv(tmp_path / "long.csv", table),
        "shuffled": random.Random(0).sample(table, len(table)),
        "decimal commas": write_csv(
            tmp_path / "de.csv", table, ";", lambda v: "NA" if v is None else str(v).replace(".", ",")
        ),
        "row numbers": write_csv(tmp_path / "pandas.csv", [{"": at, **row} for at, row in enumerate(table)]),
        "remarks": [row | {"remark": "checked"} for row in table],
        "trailing separator": write_csv(tmp_path / "wide.csv", [row | {"": None} for row in table]),
        "from 1": with_step(lambda step: step + 1),
        "minutes": with_step(lambda step: 60 * step),
        "halves": with_step(lambda step: step / 2),
        "clock": with_step(lambda step: f"{step:02}:00"),
        "dates": with_step(lambda step: f"2020-03-01 {step + 9:02}:30:00"),
    }
    expected = read(RECORDS)
    assert len(set(expected.values())) == len(RECORDS)
    assert {name: read(form) for name, form in forms.items()} == dict.fromkeys(forms, expected)


def test_a_step_with_no_row_keeps_its_place_in_time():
    table = [
        {"id": name, "hour": hour, "pulse": hour} for name, hours in (("a", (0, 1, 3)), ("b", (2,))) for hour in hours
    ]
    dataset = open_dataset(table, Fields())
    first, second = (record.series[:, 0] for record in dataset.records())
    np.testing.assert_equal([first, second], [[0, 1, np.nan, 3], [np.nan, np.nan, 2]])
    assert "3 steps with no row counted as having nothing observed." in dataset.notes


@pytest.mark.parametrize("text", ["text", "review"])
def test_texts_beside_an_id_a_date_and_a_series_are_still_texts(text):
    records = [{"id": n, "date": "2020-01-01", "series": "Lost", text: f"it was good {n}"} for n in range(4)]
    dataset = open_dataset(records, Fields())
    assert dataset.kind == "text" and dataset.fields.text == text


def test_variables_are_named_by_the_file_beside_the_data_and_matched_by_name(model, tmp_path):
    expected = auditor.audit(model, RECORDS, **QUICK)
    backwards = [record | {"series": [step[::-1] for step in record["series"]]} for record in RECORDS]
    (tmp_path / "features.json").write_text(json.dumps(VARIABLES[::-1]))
    report = auditor.audit(model, write_jsonl(tmp_path / "data.jsonl", backwards), **QUICK)

    def cells(report):
        found = rows(report.attributions, method="attention")
        return {(cell["row"], cell["text"], cell["start"]): cell["score"] for cell in found}

    assert cells(report) == pytest.approx(cells(expected), abs=1e-6)
    assert {(cell["segment"], cell["text"]) for cell in report.attributions.to_pylist()} == set(
        enumerate(VARIABLES[::-1])
    )
    assert any("matched by name" in note for note in report.run["notes"])


def test_a_record_with_nothing_observed_is_skipped_and_counted(model):
    empty = [{"series": series, "label": 0} for series in ([], None, [[None] * 3] * 2, [[None, 1, None]])]
    report = auditor.audit(model, RECORDS + empty, **QUICK)
    assert report.run["sample"]["skipped"] == {"nothing is observed in it": 3, "one cell has no ranking": 1}
    assert len(audited(report)) == len(RECORDS)


def test_max_length_cuts_steps_and_counts_them(model):
    report = auditor.audit(model, stays(3, steps=(6, 6)), max_length=2, **QUICK)
    assert report.run["sample"]["truncated"] == 3 and max(report.attributions["end"].to_pylist()) == 2


@pytest.mark.parametrize(
    ("series", "words"),
    [
        ([[1, 2, 3], [1, 2]], ["is ragged", "step 2 has 2 values"]),
        ([[1, 2, 3], 4], ["is ragged", "step 2"]),
        ([[1, 2, 3], [1, "high", 3]], ["text in a number's place", "step 2, variable 2"]),
        ([[1, float("inf"), 3]], ["an infinite value", "variable 2"]),
        ([[1, "-inf", 3]], ["an infinite value"]),
        ([[1, 1e300, 3]], ["too large"]),
        ([[1, [2], 3]], ["a list in a number's place"]),
        ([[1, 2], [3, 4]], ["has 2 variables, and record 1 has 3"]),
        ("soon", ["text in the place of its list"]),
    ],
)
def test_a_bad_series_is_refused_with_its_record_and_the_cause(series, words, model, tmp_path):
    data = write_jsonl(tmp_path / "data.jsonl", [*RECORDS[:2], {"series": series, "label": 1}, *RECORDS[2:]])
    assert_refused(cli("check", model, data, "--out", tmp_path / "out"), "record 3", *words)
    assert_refused(cli("train", data, "--arch", "ua", "-o", tmp_path / "model.pt"), "record 3", *words)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"pulse": "very high"}, "record 6 .row 35. has text.*in 'pulse'"),
        ({"pulse": "inf"}, "record 6.*infinite"),
        ({"pulse": "1,234"}, "record 6.*decimals or thousands"),
        ({"step": 0}, "record 6.*repeats a 'step'"),
        ({"step": "noon"}, "record 6.*no step that can be read"),
        ({"step": 1000.001}, "not evenly spaced"),
        ({"label": 7}, "record 6.*another 'label'"),
        ({"id": "Total"}, "a row of totals"),
        ({"id": None}, "has no 'id'"),
    ],
)
def test_a_bad_row_of_a_table_is_refused(change, words, model):
    *table, last = long_form(RECORDS)
    with pytest.raises(AuditError, match=words):
        auditor.audit(model, [*table, last | change])


def test_data_that_is_not_the_models_is_refused(model, tmp_path):
    narrow = [record | {"series": [step[:2] for step in record["series"]]} for record in RECORDS]
    for subject, data, words in (
        (model, narrow, "record 1 has 2 variables, and the model has 3"),
        (model, long_form(RECORDS, ["pulse", "pressure", "age"]), "lacks 'noise' and adds 'age'"),
        (model, SAMPLE_DATA, "reads time series, not texts"),
        (SAMPLE_MODEL, RECORDS, "holds time series, and the model reads text"),
    ):
        with pytest.raises(AuditError, match=words):
            auditor.audit(subject, data)
    data = write_jsonl(tmp_path / "data.jsonl", RECORDS)
    assert_refused(cli("train", data, "--arch", "cnn", "-o", tmp_path / "m.pt"), "holds time series", "retain")
    assert_refused(cli("train", SAMPLE_DATA, "--arch", "ua", "-o", tmp_path / "m.pt"), "holds texts")
    assert_refused(cli("explain", model, "some words"), "reads time series")
    (tmp_path / "features.json").write_text('["pulse"]')
    assert_refused(cli("check", model, data), "record 1 has 3 variables", "features.json names 1")


@pytest.mark.shared_data
def test_physionet_is_read_whole(shared):
    dataset = open_dataset(shared / "physionet2012" / "test.jsonl.gz", Fields())
    records = list(dataset.records())
    assert dataset.variables.names[14] == "HR" and {record.series.shape for record in records} == {(48, 37)}
    assert (len(records), sum(record.label for record in records)) == (400, 55)
