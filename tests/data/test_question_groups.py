"""Candidates are grouped by their question, whatever else a column of ids may mean."""

import random
from collections import defaultdict

import pytest

from auditor._data import Fields, open_dataset
from auditor._data.questions import group_of

EXPECTED = [[1, 2, 3], [4, 5, 6], [7, 8, 9], [10, 11, 12]]


def candidates(question="who wrote book {}?".format, **columns):
    """Each column is a function of the question's number and the candidate's."""
    return [
        {"question": question(q), "answer": f"it was author {q} {c}", "label": int(c == 0)}
        | {name: cell(q, c) for name, cell in columns.items()}
        for q in range(4)
        for c in range(3)
    ]


def groups(data, segment=0):
    dataset, found = open_dataset(data, Fields()), defaultdict(list)
    for record in dataset.records():
        found[group_of(record, segment)].append(record.row)
    return sorted(found.values()), " ".join(dataset.notes)


@pytest.mark.parametrize(
    ("columns", "noted"),
    [
        ({"group": lambda q, c: f"q{q}"}, ""),
        ({"group": lambda q, c: "AB"[c % 2], "qid": lambda q, c: q}, "by 'qid', and not by 'group'"),
        ({"group": lambda q, c: "AB"[q % 2]}, "by their text, and not by 'group'"),
        ({"qid": lambda q, c: "" if c else f"q{q}"}, ""),
        ({"qid": lambda q, c: "NA" if c else f"q{q}"}, ""),
        ({"qid": lambda q, c: q if c == 2 else None}, "empty in 8 records"),
        ({"qid": lambda q, c: f"{'qQ'[c % 2]}{q}"}, ""),
        ({"qid": lambda q, c: f"{q}.0" if c else q}, ""),
        ({"qid": lambda q, c: ["a", "A", "b", "c"][q]}, "1 id stood beside several"),
        ({"qid": lambda q, c: q % 2}, "several questions"),
        ({"qid": lambda q, c: f"{q}-{c}"}, "differs between a question's candidates"),
    ],
)
def test_a_column_is_checked_against_the_questions(columns, noted):
    data = candidates(**columns)
    found, notes = groups(data)
    assert found == EXPECTED and noted in notes and bool(notes) == bool(noted)
    assert list(map(len, groups(random.Random(0).sample(data, len(data)))[0])) == [3] * 4


@pytest.mark.parametrize("qid", [lambda q, c: q, lambda q, c: None if c else q])
def test_ids_tell_apart_questions_that_are_worded_alike(qid):
    assert groups(candidates(lambda q: "who wrote it?", group=lambda q, c: "AB"[q % 2], qid=qid))[0] == EXPECTED


def test_the_question_may_be_the_second_text():
    data = [{"text1": row["answer"], "text2": row["question"], "qid": n // 3} for n, row in enumerate(candidates())]
    assert groups(data) == (EXPECTED, "")


@pytest.mark.shared_data
def test_wikiqa_is_grouped_by_its_column(shared):
    dataset = open_dataset(shared / "wikiqa" / "dev.jsonl", Fields(), ["group"])
    assert all(record.group == record.columns["group"] for record in dataset.records()) and not dataset.notes
