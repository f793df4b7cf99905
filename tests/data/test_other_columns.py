"""The cells that a record carries beside its input and its label."""

import itertools

import pytest
from test_data_formats import FORMATS, PAIRS, delimited, saved

from auditor import AuditError
from auditor._data import Fields, open_dataset
from auditor._data.heatmaps import read_heatmaps, with_heatmaps
from auditor._data.sampling import pages

STEPS = [("id", "hour", "pulse", "ward"), ("a", 0, 80, ""), ("b", 0, 70, "east"), ("a", 1, 90, "west")]


def cells(data, *columns):
    return [record.columns for record in open_dataset(data, Fields(), columns).records()]


def test_only_the_columns_asked_for_are_carried_under_the_names_given():
    data = [{"text": "a b", "Age Group": 3, "user": {"town": "Ely"}, "more": 1}, {"text": "c d", "Age Group": ""}]
    assert cells(data) == [{}, {}]
    assert cells(data, "age_group", "user.town", "1") == [
        {"age_group": 3, "user.town": "Ely", "1": "a b"},
        {"age_group": None, "user.town": None, "1": "c d"},
    ]
    plain, wide = (open_dataset(data, Fields(), columns) for columns in ((), ["more"]))
    assert [record.key for record in plain.records()] == [record.key for record in wide.records()]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.orc", "a.xlsx"])
def test_a_column_that_has_no_role_is_read_from_each_format(tmp_path, name):
    dataset = open_dataset(saved(tmp_path, name, FORMATS[name][0]), Fields(label="none"), ["label"])
    assert [(record.text, record.columns["label"]) for record in dataset.records()] == PAIRS


def test_a_missing_column_is_refused_with_those_that_there_are():
    with pytest.raises(AuditError, match=r"no column 'town'.*: text, label"):
        cells([{"text": "a b", "label": 1}], "town")


def test_series_carry_them_in_both_layouts(tmp_path):
    assert cells([{"series": [[1, 2]], "ward": "east"}], "ward") == [{"ward": "east"}]
    path = saved(tmp_path, "a.csv", delimited(STEPS))
    assert cells(path, "ward") == [{"ward": "west"}, {"ward": "east"}]
    with pytest.raises(AuditError, match=r"record 1 \(row 3\) has another 'pulse'"):
        cells(path, "pulse")


def test_they_count_in_the_size_of_a_page():
    data = [{"text": f"text {number}", "source": "x" * 1000} for number in range(20)]
    narrow, wide = (next(pages(open_dataset(data, Fields(), asked), 0, characters=3500)) for asked in ((), ["source"]))
    assert (len(narrow.records), len(wide.records)) == (20, 3)


def test_the_copy_that_stands_for_an_input_does_not_depend_on_the_order(tmp_path):
    copies = [{"question": "a b", "answer": "c d", "group": group, "town": town} for group, town in ("px", "qx", "py")]
    heat = delimited([("row", "start", "end", "score"), *((row, 0, 1, 1) for row in (1, 2, 3))])
    chosen, chosen_by_heatmap = set(), set()
    for order in itertools.permutations(copies):
        dataset = open_dataset(order, Fields(), ["town"])
        heatmaps = read_heatmaps(saved(tmp_path, "heat.csv", heat), dataset)
        for found, source in ((chosen, dataset), (chosen_by_heatmap, with_heatmaps(dataset, heatmaps))):
            (record,) = next(pages(source, 0)).records
            found.add((record.group, record.columns["town"]))
    assert len(chosen) == len(chosen_by_heatmap) == 1
