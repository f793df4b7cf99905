"""Columns that a model reads besides its text."""

import io
import json

import pytest
import torch
from planted import IDS, Planted, texts
from support import audited, cli, write_jsonl

import auditor
from auditor._config.settings import Settings
from auditor._data import Record
from auditor._engine.request import Request
from auditor._engine.sources import SourceReader
from auditor._util.errors import AuditError

LOADER = """
import auditor
from planted import IDS, Planted

def load(path):
    return auditor.wrap(Planted(), str.split, IDS, call=lambda net, ids, rating, score: net(ids)[0] + rating - score,
                        columns=["rating", "score"])
"""


def read(data, *given):
    return SourceReader(data, Request.of(Settings(), None)).read(given).dataset


def test_cells_have_one_type_and_one_key_in_every_format(tmp_path):
    given = [{"price": 2.5 * n, "count": n, "zip": f"0{n}1", "tags": [n, 1], "town": "Ulm"} for n in range(3)]
    lines = [f'same text;{str(2.5 * n).replace(".", ",")};{n};0{n}1;"[{n}, 1]";Ulm' for n in range(3)]
    (tmp_path / "a.csv").write_text("\n".join(["text;price;count;zip;tags;town", *lines]))
    jsonl = write_jsonl(tmp_path / "a.jsonl", [{"text": "same text", **each} for each in given])
    found = [list(read(path, *given[0]).records()) for path in (tmp_path / "a.csv", jsonl)]
    for records in found:
        assert json.dumps([each.given for each in records]) == json.dumps(given)
        assert {each.label for each in records} == {None}
    keys = [each.key for each in found[0]]
    assert keys == [each.key for each in found[1]] and len({*keys, Record(1, "same text").key}) == 4


def test_such_a_column_is_neither_the_label_nor_a_second_text():
    data = [{"context": f"some words {n}", "question": f"what is number {n}", "rating": n % 2} for n in range(9)]
    assert (read(data).fields.pair, read(data).fields.label) == ("question", "rating")
    fields = read(data, "question", "rating").fields
    assert (fields.text, fields.pair, fields.label) == ("context", None, None)


def test_a_missing_or_broken_cell_is_counted_or_refused():
    data = [{"text": f"some words {n}", "price": n} for n in range(20)]
    dataset = read([*data, {"text": "no price", "price": ""}], "price")
    assert len(list(dataset.records())) == 20 and "1 record of 21 (first: record 21, in 'price')" in dataset.notes[-1]
    for records, column, words in (
        (data, "weight", "no column 'weight'. The model reads it"),
        ([*data, {"text": "a b", "price": "12 EUR"}], "price", "record 21 has text in a number's place"),
        ([*data, *[{"text": "a b"}] * 5], "price", "empty in 5 records of 25"),
    ):
        with pytest.raises(AuditError, match=words):
            read(records, column)


def test_a_loaders_columns_are_read_from_a_pipe(tmp_path, monkeypatch):
    (tmp_path / "loader.py").write_text(LOADER)
    (tmp_path / "model.pt").write_text("")
    data = [each | {"rating": rating, "score": rating // 2} for each in texts(4, length=3) for rating in (0, 2, 2)]
    piped = write_jsonl(tmp_path / "data.jsonl", data).read_bytes()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped)))
    options = ["--methods", "loo", "--checks", "erasure", "--out", tmp_path / "audit"]
    run = cli("check", tmp_path / "model.pt", "-", "--loader", f"{tmp_path}/loader.py:load", *options)
    assert run.code == 3, run.err
    examples = audited(auditor.Report.load(tmp_path / "audit"))
    assert sorted(each["copies"] for each in examples) == [1] * 4 + [2] * 4
    for each in examples:
        record = data[each["row"] - 1]
        logit = Planted()(torch.tensor([[IDS[word] for word in record["text"].split()]]))[0] + record["rating"] / 2
        assert each["probability"] == pytest.approx(float(logit.abs().sigmoid()), abs=1e-5)
