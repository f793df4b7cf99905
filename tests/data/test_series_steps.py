"""Where the rows of a series fall in time, which record they belong to, and what their numbers are."""

import random

import numpy as np
import pytest
from test_data_formats import delimited, saved

from auditor import AuditError
from auditor._data import Fields, open_dataset

HOURLY = "00:00 01:00 02:00 03:00 04:00"
NIGHT = "22:00 23:00 00:00 01:00"


def table(*records, column="time"):
    """Each record is its steps, spaced. The variable counts its rows."""
    return [
        {"id": f"r{number}", column: step, "pulse": at}
        for number, steps in enumerate(records)
        for at, step in enumerate(steps.split())
    ]


def pulses(data):
    found = open_dataset(data, Fields()).records()
    return [[None if np.isnan(value) else value for value in record.series[:, 0]] for record in found]


def dated(steps):
    return " ".join(f"2024-03-01T{step}" for step in steps.split())


def in_minutes(steps):
    return " ".join(str(60 * int(step[:2]) + int(step[3:])) for step in steps.split())


@pytest.mark.parametrize(
    "steps",
    [
        "2024-03-29T00:00+01:00 2024-03-30T00:00+01:00 2024-03-31T00:00+01:00 2024-04-01T00:00+02:00",
        "2024-03-30T18:00+01:00 2024-03-31T00:00+01:00 2024-03-31T06:00+02:00 2024-03-31T12:00+02:00",
        "2024-03-31T00:00+01:00 2024-03-31T01:00+01:00 2024-03-31T03:00+02:00 2024-03-31T04:00+02:00",
        "2024-10-27T01:00+02:00 2024-10-27T02:00+02:00 2024-10-27T02:00+01:00 2024-10-27T03:00+01:00",
        "20240130 20240131 20240201 20240202",
        "20231230.0 20231231.0 20240101.0 20240102.0",
        "2024013122 2024013123 2024020100 2024020101",
        "202311 202312 202401 202402",
        "2023-11 2023-12 2024-01 2024-02",
        "2023-12-15 2024-01-15 2024-02-15 2024-03-15",
        "2024-01-31 2024-02-29 2024-03-31 2024-04-30",
        "2023-12-30 2024-01-30 2024-02-29 2024-03-30",
        "2023-06-30 2023-09-30 2023-12-31 2024-03-31",
        "2021-01-01 2022-01-01 2023-01-01 2024-01-01",
        "2023-01-04 2023-02-01 2023-03-01 2023-03-29",
        "2024-03-02 2024-04-01 2024-05-01 2024-05-31",
        "1700000000 1700003600 1700007200 1700010800",
        "22:00 23:00 24:00 25:00",
    ],
)
def test_even_steps_in_any_notation_and_order(steps):
    rows = table(steps, steps)
    assert pulses(rows) == pulses(random.Random(0).sample(rows, len(rows))) == [[0, 1, 2, 3]] * 2


@pytest.mark.parametrize("spell", [str, dated, in_minutes])
@pytest.mark.parametrize("others", [0, 1, 30])
@pytest.mark.parametrize(
    ("steps", "row"),
    [
        ("00:00 01:00 02:00 03:05 04:00", 4),
        ("00:00 01:00 02:00 03:00 03:05 04:00", 5),
        ("00:00 01:00 02:00 03:00 03:30 04:00", 5),
        ("00:00 01:00 02:00 03:00 04:01", 5),
    ],
)
def test_a_row_between_two_steps_is_refused_by_its_number(steps, row, others, spell):
    for rest in (HOURLY, steps):
        with pytest.raises(AuditError, match=rf"record 1 \(row {row}\) is off the spacing"):
            pulses(table(*map(spell, [steps, *[rest] * others])))


@pytest.mark.parametrize(
    ("records", "row"),
    [
        ([dated("00:05 01:00 02:00 03:00 04:00")], 1),
        (["0 6 12 18"] * 9 + ["0 6 13 18"], 39),
        (["2024-01-01 2024-01-08 2024-01-16 2024-01-22 2024-01-29"], 3),
        (["2024-01-01 2024-02-01 2024-02-15 2024-03-01 2024-04-01"], 3),
        (["2024-03-30T23:00Z 2024-03-31T22:00Z 2024-04-01T22:00Z 2024-04-02T22:00Z"], 1),
        (["00:00 01:05 01:55 03:10 04:00"], r"\d"),
        (["0 1 2024-01-01"], 3),
    ],
)
def test_other_uneven_steps_are_refused(records, row):
    with pytest.raises(AuditError, match=rf"\(row {row}\)"):
        pulses(table(*records))


@pytest.mark.parametrize(("column", "spell"), [("hour", str), ("time", str), ("time", "{:02}:00".format)])
@pytest.mark.parametrize("seed", range(10))
def test_sparse_whole_hours_keep_their_places(column, spell, seed):
    rng = random.Random(seed)
    records = [[0, *sorted(rng.sample(range(1, 48), rng.randint(2, 8)))] for _ in range(seed + 2)]
    found = pulses(table(*(" ".join(map(spell, hours)) for hours in records), column=column))
    assert [[hour for hour, pulse in enumerate(series) if pulse is not None] for series in found] == records


def test_a_month_with_no_row_keeps_its_place():
    assert pulses(table("2023-12 2024-01 2024-03", column="month")) == [[0, 1, None, 2]]


def test_a_night_is_read_in_the_order_of_its_rows():
    assert pulses(table(NIGHT, "00:00 01:00", "00:00 02:00", "23:00 01:00")) == [
        [0, 1, 2, 3],
        [0, 1],
        [0, None, 1],
        [0, None, 1],
    ]
    assert pulses(table("22 23 0 1", column="hour")) == [[0, 1, 2, 3]]
    assert pulses(table("02:00 00:00 01:00")) == [[1, 2, 0]]


@pytest.mark.parametrize("steps", ["01:00 00:00 23:00 22:00", "23:00 01:00 22:00 00:00"])
def test_a_night_out_of_order_is_refused(steps):
    with pytest.raises(AuditError, match=r"record 2.*past midnight"):
        pulses(table(HOURLY, steps))


def test_a_row_number_called_id_is_neither_the_record_nor_a_variable():
    rows = [{"id": n, "patient_id": 7 + n // 3, "hour": n % 3, "pulse": n} for n in range(6)]
    assert pulses(rows) == [[0, 1, 2], [3, 4, 5]]
    assert open_dataset(rows, Fields()).variables.names == ("pulse",)


@pytest.mark.parametrize(
    ("separator", "other", "expected"),
    [(";", "950", None), (";", "37,5", None), (";", "37.5", 1.761), (",", "9", 1.761)],
)
def test_a_point_among_semicolons_marks_decimals_only_if_another_shows_it(tmp_path, separator, other, expected):
    rows = [("id", "hour", "urine", "remark"), ("a", 0, "1.761", "ok."), ("a", 1, other, "ok.")]
    path = saved(tmp_path, "a.csv", delimited(rows, delimiter=separator))
    if expected:
        assert pulses(path)[0][0] == pytest.approx(expected)
    else:
        with pytest.raises(AuditError, match=r"row 1.*point could mark decimals or thousands"):
            pulses(path)
