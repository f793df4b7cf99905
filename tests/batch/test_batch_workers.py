"""Real worker processes that crash, are killed, or lose their parent."""

import json
import os
import signal
import subprocess
from types import SimpleNamespace

import psutil
import pytest
import torch
from batch_support import (
    QUICK,
    calls,
    contents,
    errors,
    has_ended,
    loads,
    wait_for,
    write_data,
    write_loader,
    write_texts,
)
from support import COMMAND, assert_refused, cli, rows

from auditor import Report
from auditor._batch.auditing import take_gpu
from auditor._batch.worker import thread_share


@pytest.fixture
def project(tmp_path):
    data, run, out = write_data(tmp_path / "data.jsonl"), tmp_path / "run", tmp_path / "out"
    options = ["--loader", write_loader(tmp_path), *QUICK, "--examples", "8"]
    return SimpleNamespace(data=data, run=run, out=out, command=["batch", run, "--data", data, "--out", out, *options])


@pytest.mark.slow
def test_each_kind_of_death_costs_one_row(project, tmp_path, capfd):
    # In the order that needs the fewest new workers, since each takes seconds to import torch.
    write_texts(project.run, a="refuse", b="exit", c="bug", d="3", e="3", f="edit", g="kill")
    run = cli(*project.command, "--json")
    assert run.code == 4
    reasons = errors(project.out)
    assert list(reasons) == ["a.pt", "b.pt", "c.pt", "f.pt", "g.pt"]
    assert "status 0" in reasons["b.pt"] and "SIGKILL" in reasons["g.pt"]
    assert "bug in the auditor" in reasons["c.pt"] and "Traceback" in run.err
    # What changes while it is audited is not reported under the old hash: a fresh worker sees that too.
    assert "changed after the batch began" in reasons["f.pt"]
    printed = capfd.readouterr().err
    assert json.loads(run.out)["verdict"] == "error" and "noise" in printed
    assert "KeyError" in reasons["c.pt"] and reasons["a.pt"] == "Row 3 is bad."
    assert "SECRET" not in str([run.out, run.err, printed, contents(project.out)])

    workers = {name: worker for name, worker, _ in calls(tmp_path)}
    assert workers["d.pt"] == workers["e.pt"] != workers["c.pt"]
    assert all(has_ended(worker) for worker in workers.values())
    # The user's module counts the models that it has built. Only if it starts afresh are these two the same.
    assert [loads(tmp_path).count(name) for name in ("d.pt", "e.pt")] == [2, 1] and not (project.out / "e").exists()
    (entry,) = (each for each in json.loads((project.out / "batch.json").read_text())["checkpoints"] if each["same_as"])
    assert (entry["checkpoint"], entry["folder"]) == (str(project.run / "e.pt"), "d")


@pytest.mark.slow
def test_a_loader_that_can_run_only_once_in_a_process(project, tmp_path):
    write_texts(project.run, a="1")
    with (tmp_path / "net.py").open("a") as code:
        code.write("\ntorch.set_num_interop_threads(1)")
    run = cli(*project.command)
    assert run.code == 3, run.err


@pytest.mark.slow
def test_a_timeout_ends_what_hangs_and_goes_on(project, tmp_path):
    write_texts(project.run, a="hang", b="stall", c="1")
    run = cli(*project.command, "--timeout", 5)
    reasons = errors(project.out)
    assert run.code == 4 and list(reasons) == ["a.pt", "b.pt"], run.err
    assert all(name in reason and "--timeout 5 s" in reason for name, reason in reasons.items())
    processes = [*json.loads((tmp_path / "children.json").read_text()), *(worker for _, worker, _ in calls(tmp_path))]
    wait_for(lambda: all(map(has_ended, processes)), seconds=30)
    write_texts(project.run, a="1", b="1")
    assert "Reusing 1 of 3" in cli(*project.command).err


@pytest.mark.slow
def test_a_worker_stuck_in_c_code_ends_with_the_batch(project, tmp_path):
    write_texts(project.run, a="spin")
    process, worker = started(project, tmp_path, "a")
    with process:
        spent = psutil.Process(worker).cpu_times().user
        wait_for(lambda: psutil.Process(worker).cpu_times().user > spent + 0.2)
        process.kill()
    wait_for(lambda: has_ended(worker), seconds=30)


def started(project, tmp_path, waits_at, **options):
    (tmp_path / f"hold-{waits_at}").touch()
    process = subprocess.Popen([*COMMAND, *project.command], stderr=subprocess.PIPE, start_new_session=True, **options)
    if process.stdin:
        process.stdin.write(project.data.read_bytes())
        process.stdin.close()
    worker = wait_for(lambda: [worker for name, worker, _ in calls(tmp_path) if name == f"{waits_at}.pt"])[0]
    return process, worker


@pytest.mark.slow
def test_kill_takes_the_worker_along_and_a_rerun_resumes(project, tmp_path):
    write_texts(project.run, a="1", b="2", c="3")
    process, worker = started(project, tmp_path, "c")
    with process:
        try:
            wait_for((project.out / "b").exists)
            assert_refused(cli(*project.command, "--seed", 1), "Another batch")
            assert_refused(cli("check", project.run / "a.pt", project.data, "--out", project.out), "batch")
        finally:
            process.kill()
    wait_for(lambda: has_ended(worker))
    assert_refused(cli("report", project.out), "has not finished")

    (tmp_path / "hold-c").unlink()
    run = cli(*project.command)
    assert run.code == 3 and "Reusing 2 of 3" in run.err
    assert loads(tmp_path)[5:] == ["a.pt", "b.pt", "c.pt", "c.pt"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_piped_data_leaves_no_copy(project, tmp_path, ending):
    write_texts(project.run, a="1", b="2", c="3")
    project.command[3] = "-"
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    process, worker = started(
        project,
        tmp_path,
        "c",
        stdin=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    )
    with process:
        try:
            wait_for((project.out / "b").exists)
        finally:
            os.killpg(process.pid, ending)
        said = process.stderr.read().decode()
    if ending == signal.SIGINT:
        assert process.returncode == 130 and said.endswith("Interrupted.\n") and "Traceback" not in said
    wait_for(lambda: has_ended(worker))
    assert not contents(scratch)
    first, second = (Report.load(project.out / name) for name in "ab")
    assert first.run["data"]["name"] == "standard input" and len(rows(second.examples, skipped=None)) == 8
    assert first.examples["text"].equals(second.examples["text"])


def test_a_loader_that_cannot_be_imported_is_refused_once(project, tmp_path):
    write_texts(project.run, a="1", b="2")
    (tmp_path / "net.py").write_text("import no_such_module")
    run = cli(*project.command)
    assert_refused(run, "no_such_module")
    assert run.err.count("no_such_module") == 1


def test_jobs_share_the_cores_unless_told_otherwise(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    assert [thread_share(jobs).get("OMP_NUM_THREADS") for jobs in (1, 2, 3, 20)] == [None, "4", "2", "1"]
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert thread_share(2) == {}


def test_workers_take_the_gpus_in_turn(monkeypatch):
    taken = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", taken.append)
    for device in ("auto", "cuda", "cuda:1", "cpu"):
        for slot in range(3):
            take_gpu(device, slot)
    assert taken == [0, 1, 0, 0, 1, 0]
