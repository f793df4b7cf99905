"""What the commands may replace, and who can read what they write."""

import json
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from batch_support import run_without_workers
from gate_support import contents, saved
from support import ROOT, SAMPLE_DATA, SAMPLE_MODEL, assert_refused, cli, sample_records, write_jsonl

import auditor

QUICK = ("--methods", "loo", "--checks", "erasure", "--require", "loo", "--examples", 2)
TRAIN = ("train", "data.jsonl", "--arch", "average", "--embedding-size", 8, "--hidden-size", 8)
CHECK, BATCH = ("check", "model.pt", "data.jsonl", *QUICK), ("batch", "model.pt", "--data", "data.jsonl", *QUICK)
RENDERINGS = ("--html", "a.html", "--markdown", "a.md", "--junit", "a.xml")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    before = os.umask(0o022)
    write_jsonl(tmp_path / "data.jsonl", sample_records(60))
    shutil.copyfile(SAMPLE_MODEL, "model.pt")
    yield tmp_path
    os.umask(before)


@pytest.fixture(autouse=True)
def without_workers(monkeypatch):
    """A batch's own process writes every file."""
    monkeypatch.setattr("auditor._batch.running.run_locally", run_without_workers)


def modes(*patterns):
    return {stat.S_IMODE(path.stat().st_mode) for pattern in patterns for path in Path().glob(pattern)}


@pytest.mark.parametrize(
    "command",
    [
        (*CHECK, "--html"),
        (*CHECK, "--markdown"),
        (*BATCH, "--junit"),
        ("report", "audit", "--junit"),
        ("explain", "model.pt", "good soup", "--html"),
        (*TRAIN, "-o"),
    ],
)
def test_a_file_that_is_not_ours_is_never_replaced(project, command):
    torch.save({"weight": torch.ones(2)}, "weights.pt")
    Path("notes.md").write_text("### PASS: my own notes\n")
    Path("page.html").write_text("<!doctype html>\n<title>Mine</title>")
    Path("tests.xml").write_text('<?xml version="1.0"?>\n<testsuites name="pytest"/>')
    before = contents(project)
    for name in ("weights.pt", "notes.md", "page.html", "tests.xml", "~/notes.md"):
        assert_refused(cli(*command, name), "that the auditor wrote")
    assert contents(project) == before


def test_our_own_output_is_replaced_only_by_its_own_kind(project):
    Path("a.md").touch()
    assert [cli(*CHECK, *RENDERINGS).code for _ in range(2)] == [3, 3]
    assert [cli(*BATCH, "--out", "many", *RENDERINGS).code for _ in range(2)] == [3, 3]
    assert cli("report", "audit", *RENDERINGS).code == 3
    Path("a.md").write_text(Path("a.md").read_text() + "\nSigned off by the reviewer.\n")
    before = contents(project)
    for option, name in (("--html", "a.xml"), ("--junit", "a.html"), ("--html", "model.pt"), ("--markdown", "a.md")):
        assert_refused(cli("report", "audit", option, name), name)
    assert contents(project) == before


def test_a_checkpoint_of_an_earlier_release_is_ours():
    for old in (ROOT / "tests" / "fixtures").glob("*/*.pt"):
        shutil.copyfile(old, "model.pt")
        assert cli(*TRAIN, "--epochs", 1, "-o", "model.pt").code == 0
        assert Path("model.pt").read_bytes() != old.read_bytes()


def test_an_input_is_never_replaced_by_whatever_name(project):
    saved(project / "audit")
    openpyxl.Workbook().save("book.xlsx")
    Path("empty.toml").touch()
    Path("soft").symlink_to("empty.toml")
    Path("hard").hardlink_to("empty.toml")
    before = contents(project)
    for command in (
        ("check", "model.pt", "book.xlsx#Sheet", "--html", "book.xlsx"),
        ("check", "model.pt", "audit/examples.parquet"),
        (*CHECK, "--attributions", "~/audit/attributions.parquet#loo"),
        (*CHECK, "--policy", "~/empty.toml", "--junit", "soft"),
        (*CHECK, "--policy=empty.toml", "--markdown", "hard"),
        (*CHECK, "--loader", "empty.toml:load", "--markdown", "hard"),
        (*TRAIN, "--embeddings", "model.pt", "-o", "~/model.pt"),
    ):
        assert_refused(cli(*command), "an input")
    with pytest.raises(auditor.AuditError, match="an input"):
        auditor.audit("model.pt", "audit/examples.parquet", out="audit")
    report = auditor.audit("model.pt", "audit/examples.parquet", text_field="text", examples=2, methods="loo")
    with pytest.raises(auditor.AuditError, match="an input"):
        report.save("audit")
    assert contents(project) == before


def test_a_batch_does_not_replace_the_table_that_it_reads():
    assert cli(*BATCH).code == 3
    assert_refused(cli(*BATCH, "--attributions", "audit/model/attributions.parquet#loo"), "an input")


def test_an_output_beside_the_shards_is_not_taken_for_one():
    Path("shards").mkdir()
    pq.write_table(pa.Table.from_pylist(sample_records(9)), "shards/part-0.parquet")
    for _ in range(2):
        assert cli("check", "model.pt", "shards", *QUICK, "--markdown", "shards/a.md").code == 3


def test_a_run_that_stops_early_leaves_only_its_own_epochs(monkeypatch):
    from auditor._nets.checkpoint import Checkpoint

    command = (*TRAIN, "--epochs", 3, "-o", "model.pt", "--keep-epochs", "runs")
    assert cli(*command).code == 0
    save = Checkpoint.save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    assert cli(*command, "--seed", 1).code == 130
    assert {path.name: torch.load(path)["training"]["seed"] for path in Path("runs").iterdir()} == {"epoch-1.pt": 1}
    Path("runs/epoch-3.pt").write_text("mine")
    before = contents(Path("runs"))
    assert_refused(cli(*command), "epoch-3.pt", "that the auditor wrote")
    assert contents(Path("runs")) == before


def test_the_next_run_clears_what_a_killed_writer_left(project):
    killed = "import os, pathlib, auditor._results.folder as f; os.fsync = lambda _: os.kill(os.getpid(), 9); "
    subprocess.run([sys.executable, "-c", killed + "f.write_file(pathlib.Path('new.pt'), b'half')"])
    assert len(list(project.glob(".auditor-partial*"))) == 1
    assert cli(*TRAIN, "--epochs", 1, "-o", "new.pt").code == 0
    assert not list(project.glob(".auditor-partial*"))


def test_a_folder_that_may_not_be_entered_is_named(monkeypatch):
    real = os.stat

    def barred(path, **options):  # the superuser may enter any real one
        if "barred/" in str(path):
            raise PermissionError(13, "Permission denied", str(path))
        return real(path, **options)

    monkeypatch.setattr(os, "stat", barred)
    for command in (
        ("check", "barred/model.pt", "data.jsonl"),
        ("check", "model.pt", "barred/data.jsonl"),
        (*CHECK, "--labels", "barred/labels.txt"),
        (*CHECK, "--out", "barred/audit"),
        (*TRAIN, "-o", "barred/model.pt"),
        (*TRAIN, "-o", "new.pt", "--keep-epochs", "barred/runs"),
    ):
        assert_refused(cli(*command), "barred/", "Permission denied")


def test_labels_that_are_not_utf_8_are_refused():
    Path("labels.txt").write_bytes(b"caf\xc3\xa9\nth\xe9\n")
    for labels in (os.fsdecode(b"caf\xe9,tea"), "labels.txt"):
        assert_refused(cli(*CHECK, "--labels", labels), "UTF-8")


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644], ids=oct)
def test_files_with_texts_are_as_readable_as_the_data(mode):
    Path("data.jsonl").chmod(mode)
    cli(*CHECK, *RENDERINGS)
    cli("report", "audit", "--html", "again.html")
    cli(*BATCH, "--out", "many", "--html", "many.html")
    cli(*TRAIN, "--epochs", 1, "-o", "new.pt", "--keep-epochs", "runs")
    auditor.Report.load("audit").save("copy")
    for pattern in ("audit/[!.]*", "copy/*", "many/model/*", "a.html", "again.html", "many.html", "new.pt", "runs/*"):
        assert modes(pattern) == {mode}, pattern
    assert modes("a.md", "a.xml") == {0o644}


def test_a_private_folder_a_list_and_a_file_being_written_are_private(monkeypatch):
    Path("private").mkdir(0o700)
    shutil.copy("data.jsonl", "private")
    while_written = set()
    monkeypatch.setattr(os, "fsync", lambda handle: while_written.add(stat.S_IMODE(os.fstat(handle).st_mode)))
    for out, data in (("folder", "private/data.jsonl"), ("list", sample_records(9))):
        auditor.audit("model.pt", data, examples=2, methods="loo", checks="erasure", out=out)
    assert modes("folder/*", "list/*") == while_written == {0o600}


@pytest.mark.skipif(os.geteuid() != 0, reason="only the superuser may give a file to any group")
def test_the_group_that_may_read_is_that_of_the_data(monkeypatch):
    os.chown("data.jsonl", -1, 4321)
    Path("data.jsonl").chmod(0o640)
    cli(*CHECK)
    assert Path("audit/examples.parquet").stat().st_gid == 4321 and modes("audit/*.parquet") == {0o640}

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "fchown", refuse)
    cli(*CHECK)
    assert modes("audit/*.parquet") == {0o600}


@pytest.mark.parametrize("command", [CHECK, BATCH])
def test_only_the_default_folder_ignores_itself(command):
    def untracked():
        status = subprocess.run(["git", "status", "--porcelain", "-uall"], capture_output=True, text=True, check=True)
        return {line[3:] for line in status.stdout.splitlines()} - {"model.pt", SAMPLE_DATA.name}

    subprocess.run(["git", "init", "-q"], check=True)
    cli(*command)
    assert not untracked() and json.loads(cli("report", "audit", "--json").out)
    shutil.rmtree("audit")
    Path("audit").mkdir()
    Path("audit/mine.py").touch()
    cli(*command)
    assert untracked() == {"audit/mine.py"}
    cli(*command, "--out", "last-release")
    assert "last-release/summary.parquet" in untracked()
