"""Folders that may not be entered, small files that unpack to a great deal, and too little memory to train."""

import errno
import gzip
import os
import zipfile

import made_up
import openpyxl
import pytest
import torch
from support import SAMPLE_DATA, SAMPLE_MODEL, assert_refused, cli, sample_records, write_jsonl

import auditor
from auditor._data import Fields, open_dataset
from auditor._data.limits import MAX_BLANK_BYTES, MAX_WORKBOOK_ROW_BYTES
from auditor._nets.pooled import PooledClassifier

TINY = ("--epochs", "1", "--embedding-size", "8", "--hidden-size", "8")


@pytest.mark.parametrize(
    "arguments",
    [
        ("locked/model.pt", SAMPLE_DATA),
        ("locked/folder", SAMPLE_DATA),
        ("locked", SAMPLE_DATA),
        (SAMPLE_MODEL, "locked/data.csv"),
    ],
)
def test_a_folder_that_may_not_be_entered_is_named_as_that(tmp_path, monkeypatch, arguments):
    def stat(path, *more, real=os.stat, **options):  # a mode would not stop root
        if "locked" + os.sep in str(path):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
        return real(path, *more, **options)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "locked").mkdir()
    monkeypatch.setattr(os, "stat", stat)
    assert_refused(cli("check", *arguments), "locked", "Permission denied")
    with pytest.raises(auditor.AuditError, match=r"locked.*Permission denied"):
        auditor.audit(*arguments)


def test_a_workbook_with_a_huge_cell_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    with zipfile.ZipFile(path := tmp_path / "book.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
        cell = b"a" * (MAX_WORKBOOK_ROW_BYTES + 3_000_000)
        book.writestr("xl/worksheets/sheet1.xml", b'<row r="1"/><row r="2"><c><is><t>' + cell + b"</t></is></c></row>")
    monkeypatch.delattr(openpyxl, "load_workbook")
    assert_refused(cli("check", SAMPLE_MODEL, path), "row 2", "over the limit")


@pytest.mark.parametrize("blank", [b"\n", b" \r\n", b"\t,\n"])
def test_a_flood_of_blank_lines_is_refused_before_its_end(tmp_path, blank):
    packed = gzip.compress(b'{"text": "a b"}\n' + blank * 3 * MAX_BLANK_BYTES, 1)
    (path := tmp_path / "data.gz").write_bytes(packed[:-20])  # reading on to the end would find it cut short
    assert_refused(cli("check", SAMPLE_MODEL, path), "blank lines")


def test_any_number_of_blank_lines_may_stand_between_records(tmp_path, monkeypatch):
    monkeypatch.setattr("auditor._data.limits.MAX_BLANK_BYTES", 100)
    (path := tmp_path / "data.txt").write_text("some words here\n\n\n\n" * 1000)
    assert len(list(open_dataset(path, Fields()).records())) == 1000


def with_memory_for(rows, net, monkeypatch, method="forward"):
    real = getattr(net, method)

    def limited(self, inputs, *more):
        if len(inputs) > rows:
            torch.empty(2**60, dtype=torch.uint8)
        return real(self, inputs, *more)

    monkeypatch.setattr(net, method, limited)


def test_a_batch_that_does_not_fit_is_trained_in_parts_to_the_same_weights(tmp_path, monkeypatch):
    def weights(name):
        run = cli("train", data, "--arch", "average", *TINY, "-o", tmp_path / name)
        assert run.code == 0 and ("in parts" in run.err) == (name == "parts.pt"), run.err
        content = torch.load(tmp_path / name, weights_only=True)
        return next(part for part in content.values() if isinstance(part, dict) and "embedding.weight" in part)

    data = write_jsonl(tmp_path / "data.jsonl", sample_records(100))
    monkeypatch.setattr(torch.nn.functional, "dropout", lambda values, *_, **__: values)
    whole = weights("whole.pt")
    with_memory_for(5, PooledClassifier, monkeypatch)
    torch.testing.assert_close(weights("parts.pt"), whole, atol=1e-4, rtol=0)
    with_memory_for(0, PooledClassifier, monkeypatch)
    assert_refused(cli("train", data, "--arch", "average", *TINY, "-o", tmp_path / "none.pt"), "out of memory")


@pytest.mark.parametrize(
    ("architecture", "records", "net", "method"),
    [
        ("retain", made_up.stays(60), made_up.Retain, "forward"),
        ("gru", made_up.questions(40), made_up.Ranker, "questions"),
    ],
)
def test_rankers_and_time_series_train_in_parts_too(tmp_path, monkeypatch, architecture, records, net, method):
    with_memory_for(2, net, monkeypatch, method)
    data = write_jsonl(tmp_path / "data.jsonl", records)
    run = cli("train", data, "--arch", architecture, *TINY, "-o", tmp_path / "model.pt")
    assert run.code == 0 and "in parts of at most 2" in run.err, run.err
