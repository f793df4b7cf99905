import errno
import itertools
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest
from gate_support import check, contents
from support import ROOT, assert_refused, distinct_states

from auditor import AuditError, Report

WRITER = [sys.executable, str(ROOT / "tests" / "folder_writer.py")]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and file locks")


@pytest.fixture(scope="module")
def pair(sample_report, tmp_path_factory):
    """Two small reports with no file in common, by their folders. Only the old one has a table of heads."""
    folder, reports = tmp_path_factory.mktemp("pair"), {}
    for name, size in (("old", 1), ("new", 2)):
        tables = {table: getattr(sample_report, table)[:size] for table in ("examples", "measurements", "curves")}
        tables["attributions"] = sample_report.attributions[: 200 * size]
        tables["further_tables"] = {"heads": pa.table({"layer": [1]})} if name == "old" else {}
        summary = sample_report.summary
        replace(sample_report, **tables, summary=pa.concat_tables([summary, summary[: size - 1]])).save(folder / name)
        reports[folder / name] = Report.load(folder / name)
    return reports


@pytest.fixture
def folder(pair, tmp_path):
    """Holds the old report."""
    next(iter(pair.values())).save(tmp_path / "audit")
    return tmp_path / "audit"


def leftovers(folder):
    return list(folder.parent.rglob(".auditor-partial*"))


@posix
@pytest.mark.parametrize("start", ["nothing", "a report"])
@pytest.mark.one_in(2)
def test_kill_9_at_any_moment_leaves_a_whole_report_or_none(pair, tmp_path, start):
    subprocess.run([*WRITER, "kill", tmp_path, start, *pair], check=True)
    old, new = pair.values()
    found, moments = [], list(tmp_path.iterdir())
    for folder in (place / "audit" for place in distinct_states(moments, each=2)):
        report = Report.load(folder) if (folder / "run.json").exists() else None
        found.append([None if start == "nothing" else old, new].index(report))
        following = found.count(found[-1]) % 2
        [old, new][following].save(folder)
        mine = {} if start == "nothing" else {"notes.txt": b"mine"}
        assert contents(folder) == contents(list(pair)[following]) | mine
        assert not leftovers(folder) and list(folder.parent.iterdir()) == [folder]
    assert len(moments) > 25 and set(found) == {0, 1}


@posix
def test_two_runs_at_one_folder_never_mix(pair, folder):
    with subprocess.Popen([*WRITER, "race", folder, *pair]) as writers:
        while writers.poll() is None:
            assert Report.load(folder) in pair.values()
    assert writers.returncode == 0
    assert contents(folder) in map(contents, pair) and not leftovers(folder)


@posix
def test_a_write_that_the_system_refuses_leaves_the_previous_report(pair, folder):
    before = contents(folder)
    done = subprocess.run([*WRITER, "limited", folder, list(pair)[1]], capture_output=True, text=True)
    assert done.returncode == 2 and f"Cannot write the report to {folder}: File too large" in done.stdout
    assert contents(folder) == before and not leftovers(folder)


@pytest.mark.parametrize("files_that_fit", range(7))
def test_a_full_disk_leaves_the_previous_report(pair, folder, monkeypatch, files_that_fit):
    before, written = contents(folder), itertools.count()

    def fsync(handle):
        if next(written) >= files_that_fit:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(AuditError, match="No space left on device"):
        list(pair.values())[1].save(folder)
    assert contents(folder) == before and not leftovers(folder)


def test_an_unwritable_folder_is_refused_before_the_work(folder, monkeypatch):
    before = contents(folder)
    folder.chmod(0o555)
    if os.access(folder, os.W_OK):  # the superuser may write anywhere
        monkeypatch.setattr(os, "access", lambda path, mode: Path(path) != folder)
    for out in (folder, folder / "inner" / "most"):
        assert_refused(check(out, model="absent.pt"), "Cannot write the report", "Permission denied")
    assert_refused(check(folder.parent / "free", "--junit", folder / "j.xml", model="absent.pt"), "Permission denied")
    folder.chmod(0o755)
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["summary.parquet", "run.json", "batch.json"])
def test_files_that_it_did_not_write_are_never_replaced(tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert_refused(check(tmp_path, model="absent.pt"), "another folder")
    assert contents(tmp_path) == {name: b"mine"}


def test_a_table_of_the_previous_report_does_not_linger(pair, folder):
    _, new = pair.values()
    assert Report.load(folder).heads["layer"].to_pylist() == [1]
    new.save(folder)
    assert Report.load(folder).heads is None and not (folder / "heads.parquet").exists()


def test_a_linked_folder_stays_a_link(pair, folder):
    (link := folder.with_name("latest")).symlink_to(folder)
    list(pair.values())[1].save(link)
    assert link.is_symlink() and Report.load(folder) == list(pair.values())[1]


def test_the_working_directory_can_hold_a_report(pair, folder, monkeypatch):
    monkeypatch.chdir(folder)
    list(pair.values())[1].save(".")
    assert Report.load(".") == list(pair.values())[1] and contents(Path()) == contents(list(pair)[1])
