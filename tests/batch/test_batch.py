"""Six checkpoints, one of them corrupt: one by one, with --jobs and on a real Dask cluster."""

import json
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import psutil
import pytest
from batch_support import (
    QUICK,
    TABLES,
    calls,
    errors,
    has_ended,
    loads,
    summary,
    wait_for,
    write_checkpoint,
    write_data,
    write_loader,
    write_texts,
)
from junitparser import JUnitXml
from support import assert_refused, cli, rows

from auditor import Report

EPOCHS = [f"epoch-{number}" for number in (1, 2, 3, 7, 9, 10)]
GOOD = [name for name in EPOCHS if name != "epoch-7"]


@pytest.fixture(scope="module")
def epochs(tmp_path_factory):
    """The checkpoints, with what `auditor check` says of each."""
    root = tmp_path_factory.mktemp("epochs")
    data, run = write_data(root / "data.jsonl"), root / "run"
    (root / "policy.toml").write_text("accept_weak_model = true")  # the weights are random
    options = [*QUICK, "--policy", root / "policy.toml"]
    for seed, name in enumerate(EPOCHS):
        write_checkpoint(run / f"{name}.pt", seed)
    (run / "epoch-7.pt").write_bytes((run / "epoch-7.pt").read_bytes()[:900])
    for name in GOOD:
        cli("check", run / f"{name}.pt", data, "--examples", 128, *options, "--out", root / "checked" / name)
    return SimpleNamespace(root=root, run=run, command=["batch", run, "--data", data, *options])


@pytest.fixture(scope="module")
def serial(epochs):
    out = epochs.root / "serial"
    renderings = [part for kind in ("junit", "markdown", "html") for part in (f"--{kind}", epochs.root / kind)]
    return SimpleNamespace(out=out, run=cli(*epochs.command, "--out", out, *renderings))


def assert_equal_to_check(epochs, run, out):
    assert run.code == 2, run.err
    assert sorted(path.name for path in out.iterdir() if path.is_dir()) == sorted(GOOD)
    combined = summary(out)
    assert list(dict.fromkeys(combined["checkpoint"].to_pylist())) == [str(epochs.run / f"{e}.pt") for e in EPOCHS]
    (error,) = rows(combined, checkpoint=str(epochs.run / "epoch-7.pt"))
    assert error["verdict"] == "error" and "truncated" in error["reason"] and error["value"] is None
    for name in GOOD:
        report, expected = Report.load(out / name), Report.load(epochs.root / "checked" / name)
        assert report.run["sample"]["audited"] == 128
        assert all(getattr(report, table).equals(getattr(expected, table)) for table in TABLES), name
        checkpoint = {"checkpoint": str(epochs.run / f"{name}.pt")}
        assert rows(combined, **checkpoint) == [checkpoint | row for row in expected.summary.to_pylist()]
    assert len({row["value"] for row in rows(combined, method="loo", measure="gain")}) == len(GOOD)


def test_one_at_a_time_equals_check(epochs, serial):
    assert_equal_to_check(epochs, serial.run, serial.out)
    table = [line.split()[0] for line in serial.run.out.splitlines() if line.startswith("epoch-")]
    assert table == [f"{name}.pt" for name in EPOCHS]
    assert max(map(len, serial.run.out.splitlines())) <= 80
    assert "WARNING: The checkpoints" not in serial.run.out and "\x1b" not in serial.run.err


@pytest.mark.slow
def test_two_jobs_equal_check(epochs, tmp_path):
    assert_equal_to_check(epochs, cli(*epochs.command, "--out", tmp_path, "--jobs", 2), tmp_path)


def test_renderings_cover_every_checkpoint(epochs, serial):
    suites = list(JUnitXml.fromfile(str(epochs.root / "junit")))
    assert len(suites) == len(EPOCHS) and suites[EPOCHS.index("epoch-7")].errors == 1
    for kind in ("markdown", "html"):
        assert all(f"{name}.pt" in (epochs.root / kind).read_text() for name in EPOCHS)


def test_report_renders_a_batch_again_without_torch(serial):
    script = "import sys; sys.modules['torch'] = None; from auditor._cli import main; main()"
    again = subprocess.run([sys.executable, "-c", script, "report", serial.out], capture_output=True, text=True)
    assert (again.returncode, again.stdout) == (2, serial.run.out), again.stderr


def test_report_judges_a_batch_under_another_requirement(serial):
    judged = json.loads(cli("report", serial.out, "--require", "random", "--json").out)
    assert "pass" in summary(serial.out)["verdict"].to_pylist()
    assert judged["verdict"] == "error" and len(judged["checkpoints"]) == len(EPOCHS)
    assert "pass" not in {entry["verdict"] for entry in judged["checkpoints"]}


def test_report_never_shows_a_replaced_folder(epochs, serial, tmp_path):
    out = shutil.copytree(serial.out, tmp_path / "copy")
    Report.load(out / "epoch-2").save(out / "epoch-1")
    first = json.loads(cli("report", out, "--json").out)["checkpoints"][0]
    assert first["verdict"] == "error" and "replaced" in first["reason"]
    index = json.loads((out / "batch.json").read_text())
    (out / "batch.json").write_text(json.dumps(index | {"format_version": 2}))
    assert_refused(cli("report", out), "version 2")
    assert_refused(cli(*epochs.command, "--out", out), "version 2")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two worker processes on 127.0.0.1, started as the docs say, but in another folder."""
    distributed = pytest.importorskip("distributed")
    folder = tmp_path_factory.mktemp("cluster")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *local]
        started.append(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        return psutil.Process(started[-1].pid)

    try:
        file = folder / "scheduler.json"
        start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", ".") for _ in "ab"]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=180)
        sockets = [link for process in started for link in psutil.Process(process.pid).net_connections()]
        assert {link.laddr.ip for link in sockets} == {"127.0.0.1"}
        yield SimpleNamespace(address=address, workers=workers)
    finally:
        for process in started:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_a_cluster_equals_check_though_a_worker_is_killed(epochs, cluster, tmp_path):
    victim, survivor = cluster.workers

    def kill_midway():
        wait_for(lambda: len(list(tmp_path.glob("epoch-*"))) >= 2 and victim.children())
        (auditing,) = victim.children()
        victim.kill()
        return auditing.pid, len(list(tmp_path.glob("epoch-*")))

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_midway)
        run = cli(*epochs.command, "--out", tmp_path, "--scheduler", cluster.address)
    orphan, done_by_then = killing.result()
    assert done_by_then < 15
    assert_equal_to_check(epochs, run, tmp_path)
    assert has_ended(orphan)
    assert all(has_ended(child.pid) for child in survivor.children())


@pytest.mark.slow
def test_a_crash_on_a_cluster_is_retried_and_spares_the_dask_worker(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_loader(tmp_path), write_data(tmp_path / "data.jsonl"), write_texts(tmp_path / "run", a="3", b="kill")
    options = ["--loader", "loader.py:load", "--examples", 8, "--scheduler", cluster.address]
    run = cli("batch", "run", "--data", "data.jsonl", *QUICK, *options)
    assert run.code == 4, run.err
    assert list(errors(tmp_path / "audit")) == ["b.pt"] and "3 times" in run.err
    assert sorted(loads(tmp_path)) == ["a.pt", "a.pt", "b.pt", "b.pt", "b.pt"]
    assert not any(has_ended(parent) for *_, parent in calls(tmp_path))


@pytest.mark.slow
def test_a_timeout_on_a_cluster_is_not_retried(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_loader(tmp_path), write_data(tmp_path / "data.jsonl"), write_texts(tmp_path / "run", a="hang", b="3")
    options = ["--loader", "loader.py:load", "--examples", 8, "--scheduler", cluster.address, "--timeout", 5]
    run = cli("batch", "run", "--data", "data.jsonl", *QUICK, *options)
    assert run.code == 4 and list(errors(tmp_path / "audit")) == ["a.pt"], run.err
    assert "--timeout 5 s" in run.err and loads(tmp_path).count("a.pt") == 1
    wait_for(lambda: all(map(has_ended, json.loads((tmp_path / "children.json").read_text()))), seconds=30)


def test_a_scheduler_that_does_not_answer_is_refused(epochs, tmp_path):
    dask = pytest.importorskip("dask")
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        run = cli(*epochs.command, "--out", tmp_path, "--scheduler", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert_refused(run, "No Dask scheduler answers")


def test_without_dask_the_extra_is_named(epochs, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert_refused(cli(*epochs.command, "--out", tmp_path, "--scheduler", "tcp://127.0.0.1:1"), "`cluster` extra")
