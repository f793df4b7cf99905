"""Which columns hold the texts, the label and the rationale."""

import json
import random

import pytest
from test_data_formats import PAIRS, delimited, saved, workbook

from auditor._data import Fields, open_dataset
from auditor._util.errors import AuditError

CELLS = {
    "prose": lambda n: PAIRS[n][0],
    "short": lambda n: f"a short one {n}",
    "class": lambda n: PAIRS[n][1],
    "bit": lambda n: n % 2,
    "id": lambda n: n,
    "date": lambda n: f"2024-01-{n + 1:02} 10:00",
    "tokens": lambda n: PAIRS[n][0].split(),
    "tags": lambda n: [f"T{len(word)}" for word in PAIRS[n][0].split()],
}


def records(columns):
    """From "name:kind name:kind"."""
    kinds = dict(column.split(":") for column in columns.split())
    return [{name: CELLS[kind](n) for name, kind in kinds.items()} for n in range(len(PAIRS))]


def fields_of(data, **wanted):
    return tuple(vars(open_dataset(data, Fields(**wanted)).fields).values())


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ("title:short text:prose label:class", ("text", None, "label")),
        ("question:short context:prose answer:short", ("context", "question", "answer")),
        ("question:short answer:prose label:bit group:bit", ("question", "answer", "label")),
        ("question:prose answer:class", ("question", None, "answer")),
        ("question:short passage:prose answer:bit", ("question", "passage", "answer")),
        ("hypothesis:short premise:prose label:bit", ("premise", "hypothesis", "label")),
        (
            "sentence2:short sentence1:short sentence1_parse:prose Gold_Label:bit",
            ("sentence1", "sentence2", "Gold_Label"),
        ),
        ("question1:short question2:short is_duplicate:bit", ("question1", "question2", "is_duplicate")),
        ("text:prose pair:bit label:class", ("text", None, "label")),
        ("title:short content:prose label:bit label_text:class", ("content", None, "label")),
        ("review:id when:date Kommentar:prose Stimmung:class", ("Kommentar", None, "Stimmung")),
        ("tweet:prose airline:bit airline_sentiment:class", ("tweet", None, "airline_sentiment")),
        ("tokens:tokens pos_tags:tags ner_tags:tags", ("tokens", None, "ner_tags")),
        ("question:short context:prose answers:tags", ("context", "question", "answers")),
        ("id:id text:prose split:class", ("text", None, None)),
    ],
)
def test_columns_are_found_in_any_order_of_columns_and_rows(columns, expected):
    assert fields_of(records(columns)) == expected
    assert fields_of(records(" ".join(columns.split()[::-1]))[::-1]) == expected


@pytest.mark.parametrize(
    ("columns", "option", "settled", "expected"),
    [
        ("a:prose b:short", "--text-field a --pair-field b", {"text": "a", "pair": "b"}, ("a", "b", None)),
        ("comment:short story:prose", "--text-field story", {"text": "story"}, ("story", None, None)),
        ("text:prose premise:short hypothesis:short", "--text-field", {"text": "text"}, ("text", None, None)),
        ("text:prose hypothesis:short", "--pair-field hypothesis", {"pair": "2"}, ("text", "hypothesis", None)),
        ("text:prose context:short", "--text-field context --pair-field text", {"text": "1"}, ("text", None, None)),
        ("text:prose Text:short", "--text-field Text", {"text": "Text"}, ("Text", None, None)),
        ("text:prose label:bit gold_label:class", "--label-field label", {"label": "label"}, ("text", None, "label")),
        ("x:prose a:bit b:class", "--label-field none", {"label": "none"}, ("x", None, None)),
    ],
)
def test_two_readings_stop_and_name_the_option(columns, option, settled, expected):
    with pytest.raises(AuditError, match=option):
        fields_of(records(columns))
    assert fields_of(records(columns), **settled) == expected


def test_options_take_names_numbers_and_paths():
    data = records("premise:prose hypothesis:short label:bit")
    assert fields_of(data, text="hypothesis") == ("hypothesis", None, "label")
    assert fields_of(data, text="2", pair="1", label="3") == ("hypothesis", "premise", "label")
    assert fields_of(data, pair="Hypothesis") == ("premise", "hypothesis", "label")
    (record,) = open_dataset([{"data": {"body": "a b", "y": 1}}], Fields("data.body", label="data.y")).records()
    assert (record.text, record.label) == ("a b", 1)
    for wrong in ("premis", "4", "0", "label.inner"):
        with pytest.raises(AuditError, match=f"no column '{wrong}'.*premise, hypothesis, label"):
            fields_of(data, text=wrong)
    with pytest.raises(AuditError, match="two roles"):
        fields_of(data, text="1", label="premise")


def test_a_column_that_only_the_last_record_has_is_found():
    assert fields_of([{"text": "a b"}] * 5000 + [{"text": "c d", "label": 1}]) == ("text", None, "label")


def test_a_repeated_column_name_stops(tmp_path):
    path = saved(tmp_path, "a.csv", "text,text,label\na b,c d,1\n")
    with pytest.raises(AuditError, match="several columns"):
        fields_of(path)
    assert next(open_dataset(path, Fields("2")).records()).text == "c d"


def test_a_class_named_like_a_column_makes_no_header_in_any_order(tmp_path):
    rows = [("why not", "question"), ("who knows", "question"), *((text, "comment") for text, _ in PAIRS)]
    for seed in range(8):
        assert len(list(open_dataset(saved(tmp_path, "a.csv", delimited(rows)), Fields()).records())) == len(rows)
        random.Random(seed).shuffle(rows)


def test_guesses_and_columns_left_unread_are_noted():
    assert "'mood' was taken for the label" in open_dataset(records("text:prose mood:class"), Fields()).notes[0]
    assert "No label was read" in open_dataset(records("text:prose toxic:bit insult:class"), Fields()).notes[0]
    assert "'reply' also holds text" in open_dataset(records("sentence:prose reply:short"), Fields()).notes[0]


def test_prose_that_could_be_a_second_text_is_offered_unless_the_text_was_named():
    data = records("text:prose reply:short reviewTitle:short created:date pos:tags label:bit")
    detected, chosen = open_dataset(data, Fields()), open_dataset(data, Fields("text"))
    assert detected.other_texts == ("reply",) and "'reply' and 'reviewTitle' also hold text" in detected.notes[0]
    assert (chosen.other_texts, chosen.notes) == ((), [])


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("[0 2 5]", [0, 2, 5]),
        ("[ 1 -1\n 10]", [1, -1, 10]),
        ("[0. 1.]", [0, 1]),
        ("[ True False]", [True, False]),
        ("['a' 'b'\r\n 'c']", ["a", "b", "c"]),
        ("""['a, b' "it's" ' ']""", ["a, b", "it's", " "]),
        ("[np.str_('a'), np.int64(1)]", ["a", 1]),
        ("[[0 3]\n [5 9]]", [[0, 3], [5, 9]]),
        ("{'text': array(['Ann'], dtype=object), 'start': array([3], dtype=int32)}", {"text": ["Ann"], "start": [3]}),
        ("[0 1 ... 8 9]", "[0 1 ... 8 9]"),
        ("[not rated]", "[not rated]"),
    ],
)
def test_labels_as_numpy_prints_them(tmp_path, cell, expected):
    (record,) = open_dataset(
        saved(tmp_path, "a.csv", delimited([("text", "label"), ("a b", cell)])), Fields()
    ).records()
    assert record.label == expected


def test_tokens_are_joined_and_several_labels_stay_a_list(tmp_path):
    listed = [{"tokens": ["a", "b"], "labels": ["x", "y"]}]
    as_csv = saved(tmp_path, "a.csv", delimited([listed[0], listed[0].values()]))
    for data in (listed, as_csv, saved(tmp_path, "a.txt", "__label__x __label__y a b\n")):
        (record,) = open_dataset(data, Fields()).records()
        assert (record.text, record.label) == ("a b", ["x", "y"])


def test_rationales_of_both_texts_in_any_format(tmp_path):
    record = {"premise": "a big cat", "hypothesis": "a dog", "premise_rationale": [[2, 5], [6, 9]]}
    record["hypothesis_rationale"] = [{"start": 2, "end": 5}]
    grid = [list(record), [cell if isinstance(cell, str) else json.dumps(cell) for cell in record.values()]]
    for data in ([record], saved(tmp_path, "a.csv", delimited(grid)), saved(tmp_path, "a.xlsx", workbook(Data=grid))):
        assert next(open_dataset(data, Fields()).records()).rationale == ((0, 2, 5), (0, 6, 9), (1, 2, 5))
    assert next(open_dataset([record], Fields("hypothesis")).records()).rationale == ((0, 2, 5),)


def test_a_rationale_stays_with_the_text_that_it_marks():
    data = [{"context": "Ann went home.", "question": "Where is Ann?", "rationale": [[0, 3]]}]
    assert next(open_dataset(data, Fields("question", "context")).records()).rationale == ((1, 0, 3),)
    alone = open_dataset(data, Fields("question"))
    assert next(alone.records()).rationale == () and "'rationale' was not used" in alone.notes[0]


@pytest.mark.parametrize(
    "bad", ["Because it is.", [0, 1], [[0, 1], [2, 99]], [[2, 1]], [[0.5, 2]], [[-1, 2]], 3, "[[0,"]
)
def test_a_malformed_rationale_is_left_out_and_counted(bad):
    dataset = open_dataset([{"text": "a b", "rationale": marks} for marks in ([[0, 1]], bad, None, "")], Fields())
    assert [record.rationale for record in dataset.records()] == [((0, 0, 1),), (), (), ()]
    (note,) = dataset.notes
    assert "In 1 record (first: record 2), 'rationale' was ignored" in note


@pytest.mark.shared_data
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("agnews", ("text", None, "label")),
        ("babi1", ("context", "question", "label")),
        ("snli", ("premise", "hypothesis", "label")),
        ("squad", ("context", "question", "answer")),
        ("wikiqa", ("question", "answer", "label")),
    ],
)
def test_public_data_sets(shared, name, expected):
    dataset = open_dataset(shared / name / "dev.jsonl", Fields())
    marked = any(record.rationale for record in list(dataset.records()))
    assert (tuple(vars(dataset.fields).values()), marked) == (expected, name in ("babi1", "snli"))
    assert [note[:7] for note in dataset.notes] == ["'title'"] * (name == "agnews") and not dataset.other_texts
