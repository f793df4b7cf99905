"""What is reused, what is refused, and what a failing disk leaves. Jobs run in this process, to spare imports."""

import errno
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import tiny
import torch
from batch_support import (
    QUICK,
    WORDS,
    contents,
    errors,
    outcome_of,
    summary,
    write_checkpoint,
    write_data,
    write_loader,
    write_texts,
)
from safetensors.torch import save_file
from support import assert_refused, cli, distinct_states, write_jsonl

import auditor
from auditor import Report
from auditor._batch import running, software
from auditor._batch.job import Audited, Failure, Unchanged

OUT = Path("audit")


@pytest.fixture(autouse=True)
def audits(tmp_path, monkeypatch):
    """The checkpoints that have been audited."""
    done, path = [], list(sys.path)

    def run_here(work, jobs, processes):
        sys.path[:] = path  # as in a new worker
        for job in jobs:
            if not isinstance(outcome := outcome_of(work, job), Unchanged):
                done.append(job.checkpoint)
            yield job, outcome

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(running, "run_locally", run_here)
    monkeypatch.setattr(sys, "path", list(sys.path))
    write_data(Path("data.jsonl"), 30)
    for seed, name in enumerate("ab"):
        write_checkpoint(Path("run", f"{name}.pt"), seed)
    return done


def batch(*options, models=("run",), examples=4):
    return cli("batch", *models, "--data", "data.jsonl", *QUICK, *(["--examples", examples] * bool(examples)), *options)


def append(name, text="\n# edited"):
    with Path(name).open("a") as file:
        file.write(text)


def test_only_what_changed_is_audited_again(audits):
    first = batch()
    saved = contents(OUT)
    Path("run/a.pt").touch()
    assert batch("--jobs", 2).out == first.out and contents(OUT) == saved and len(audits) == 2
    write_checkpoint(Path("run/b.pt"), seed=5)
    write_checkpoint(Path("other/a.pt"), seed=6)
    assert "1 checkpoint again: the model changed" in batch(models=["run", "other"]).err
    assert audits[2:] == ["other/a.pt", "run/b.pt"]
    assert sorted(path.parent.name for path in OUT.glob("*/run.json")) == ["a", "b", "other--a"]
    append(OUT / "a" / "curves.parquet")
    assert "stay out of the summary" in batch().err and audits[4:] == ["run/a.pt"]
    assert set(summary(OUT)["checkpoint"].to_pylist()) == {"run/a.pt", "run/b.pt"}


@pytest.mark.slow
def test_every_input_is_part_of_the_fingerprint(audits, monkeypatch, tmp_path_factory):
    loader = write_loader(Path("code"))
    append("code/net.py", "\ndef later():\n    from deep import deeper\n")
    Path("code/deep").mkdir()
    Path("code/deep/deeper.py").write_text("from . import deepest")
    Path("code/deep/deepest.py").touch()
    Path("policy.toml").touch()
    write_texts(Path("own"), a="2")
    write_jsonl(Path("maps.jsonl"), [{"row": row, "start": 0, "end": 4, "score": 1} for row in (1, 2, 3)])
    options = ["--loader", loader, "--policy", "policy.toml", "--attributions", "maps.jsonl"]
    assert batch(*options, models=["own"]).code == 3
    changes = [
        ("data", lambda: append("data.jsonl", '{"text": "good plot"}\n')),
        ("attributions", lambda: append("maps.jsonl", '{"row": 4, "start": 0, "end": 4, "score": 1}\n')),
        ("policy", lambda: append("policy.toml", "thresholds.erasure.win_hiding = 0.9")),
        ("settings", lambda: options.extend(["--seed", 1])),
        ("loader", lambda: append("code/loader.py")),
        ("loader", lambda: append("code/deep/deepest.py")),
        ("encoded inputs", lambda: Path("code/words.json").write_text(json.dumps(WORDS[::-1]))),
        ("auditor's code", lambda: monkeypatch.setattr(software, "_CODE", "other")),
    ]
    for number, (part, change) in enumerate(changes, 2):
        change()
        assert f"{part} changed" in batch(*options, models=["own"]).err
        assert len(audits) == number
    append("code/unrelated.py")
    assert "Reusing 1 of 1" in batch(*options, models=["own"]).err
    monkeypatch.chdir(shutil.copytree(".", tmp_path_factory.mktemp("copy"), dirs_exist_ok=True))
    assert "Reusing 1 of 1" in batch(*options, models=["own"]).err
    Path("code/words.json").write_text(json.dumps(WORDS))
    assert "encoded inputs changed" in batch(*options, models=["own"]).err


@pytest.mark.slow
def test_a_baseline_is_checked_once_and_fingerprinted(audits):
    write_data(Path("data.jsonl"))
    release = ["data.jsonl", *QUICK, "--examples", 130, "--out", "last"]
    cli("check", "run/a.pt", *release)
    options = {"models": ["run/a.pt"], "examples": None}
    assert_refused(batch("--baseline", "last", "--seed", 3, **options), "seed")
    assert not audits and not OUT.exists()
    assert "change" in batch("--baseline", "last", **options).out
    assert Report.load(OUT / "a").run["sample"]["audited"] == 130
    append("last/run.json", "\n")
    assert "the baseline changed" in batch("--baseline", "last", **options).err
    assert_refused(batch("--baseline", OUT / "a", **options), "its own baseline")


BORROWING = """
import os, auditor, torch
from safetensors.torch import load_file

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words = torch.nn.Embedding.from_pretrained(load_file("table.safetensors")["table"])
        self.scale = float(os.environ.get("SCALE", 1))

    def forward(self, ids):
        return self.words(ids).sum(1) * self.scale

def load(path):
    words = ["good", "bad", "dull", "fine", "plot", "cast", "film"]
    kept = int(os.environ.get("WORDS", 3))
    return auditor.wrap(Net(), lambda text: text.split()[:kept], lambda word: words.index(word) if word in words else 7)
"""


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda _: save_file({"table": torch.arange(16.0).cos().view(8, 2)}, "table.safetensors"), "model's outputs"),
        (lambda patch: patch.setenv("SCALE", "1.001"), "model's outputs"),
        (lambda patch: patch.setenv("WORDS", "2"), "encoded inputs"),
    ],
)
@pytest.mark.slow
def test_what_a_loader_takes_from_elsewhere_is_noticed(audits, monkeypatch, change, said):
    Path("borrowing.py").write_text(BORROWING)
    save_file({"table": torch.arange(16.0).sin().view(8, 2)}, "table.safetensors")
    command = partial(batch, "--loader", "borrowing.py:load", models=["run/a.pt"])
    assert command().code == 3
    monkeypatch.setenv("SCALE", "1.0000002")  # as much as another order of adding floats
    assert "Reusing 1 of 1" in command().err
    change(monkeypatch)
    assert f"{said} changed" in command().err and len(audits) == 2
    assert "Reusing 1 of 1" in command().err


@pytest.mark.slow
def test_a_new_library_or_an_edit_of_the_auditor_is_noticed():
    shutil.copytree(Path(auditor.__file__).parent, "auditor")
    command = [sys.executable, "-m", "auditor", "batch", "run/a.pt", "--data", "data.jsonl", *QUICK, "--examples", "4"]
    assert subprocess.run(command, capture_output=True).returncode == 3
    append("auditor/intervals.py")
    Path("tokenizers-99.dist-info").mkdir()
    Path("tokenizers-99.dist-info/METADATA").write_text("Name: tokenizers\nVersion: 99\n")
    said = subprocess.run(command, capture_output=True, text=True).stderr
    assert "the auditor's code changed" in said and "the version of tokenizers changed" in said


def test_a_batch_that_noted_no_identity_opens_and_is_audited_again(audits):
    first = batch()
    index = json.loads((OUT / "batch.json").read_text())
    for entry in index["checkpoints"]:
        del entry["fingerprint"]["identity"]
        manifest = OUT / entry["folder"] / "run.json"
        stamp = {"checkpoint": entry["checkpoint"], "fingerprint": entry["fingerprint"], "loader_read": {}}
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"batch": stamp}))
        entry["unknown"] = 1
    (OUT / "batch.json").write_text(json.dumps(index | {"unknown": 1}))
    assert cli("report", OUT).out == first.out
    assert "Auditing 2 checkpoints again" in batch().err and len(audits) == 4


def test_control_codes_in_a_name_are_escaped():
    shutil.copy("run/a.pt", "run/c\nFORGED\x1b[2J.pt")
    Path("run/d\nFORGED.pt").write_text("damaged")
    run = batch()
    assert run.code == 2 and "c\\nFORGED\\x1b[2J.pt" in run.out and "d\\nFORGED.pt: error" in run.err
    assert "\x1b" not in run.out + run.err and "\nFORGED" not in run.out + run.err


@pytest.mark.slow
def test_a_trainer_folder_and_a_hub_name(audits, monkeypatch):
    import huggingface_hub

    tiny.saved(Path("trainer"))
    tiny.model(seed=1).save_pretrained("trainer/checkpoint-5")
    revision = "a" * 40

    def snapshot(name, **_):
        if name != "org/model":
            raise OSError("no such model")
        return shutil.copytree("trainer", Path("hub", revision).resolve(), dirs_exist_ok=True)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot)
    models = ["trainer", "org/model", "org/typo"]
    assert batch(models=models).code == 2
    assert audits == ["trainer/checkpoint-5", "org/model", "org/typo", "trainer"] and list(errors(OUT)) == ["typo"]
    assert Report.load(OUT / "org--model").summary.equals(Report.load(OUT / "trainer").summary)
    batch(models=models)
    assert audits[4:] == ["org/typo"]
    revision = "b" * 40
    batch(models=models)
    assert audits[5:] == ["org/model", "org/typo"]


def test_an_error_keeps_the_earlier_report_out_of_the_summary(audits):
    first, models = batch(), ["run/a.pt", "run/b.pt"]
    saved = [contents(OUT / name) for name in "ab"]
    slip = batch("--labels", "a,b,c")
    assert slip.code == 2 and slip.err.count("An earlier report stays") == 2
    assert summary(OUT)["verdict"].to_pylist() == ["error", "error"]
    assert [entry["verdict"] for entry in json.loads(cli("report", OUT, "--json").out)["checkpoints"]] == ["error"] * 2
    Path("run/a.pt").rename("away")
    assert batch(models=models).code == 2 and list(errors(OUT)) == ["a.pt"]
    Path("away").rename("run/a.pt")
    again = batch()
    assert "Reusing 2 of 2" in again.err and again.out == first.out
    assert [contents(OUT / name) for name in "ab"] == saved


def test_a_namesake_never_takes_another_checkpoints_folder():
    batch(models=["run/a.pt"])
    saved = contents(OUT / "a")
    write_checkpoint(Path("other/a.pt"), seed=6)
    assert "stay out of the summary" in batch(models=["other/a.pt"]).err
    assert contents(OUT / "a") == saved
    assert "Reusing 2 of 2" in batch(models=["run/a.pt", "other/a.pt"]).err


def test_loader_sha256_follows_local_imports():
    loader = write_loader(Path("code"))
    write_texts(Path("own"), a="2")
    Path("lib").mkdir()
    Path("lib/far_away.py").write_text("SIGN = +1")
    append("code/loader.py", "\nimport sys; sys.path.append(str(HERE.parent / 'lib')); __import__('far_away')")

    def audit():
        report = auditor.audit("own/a.pt", "data.jsonl", loader=loader, require="loo", methods="loo", examples=2)
        return report.run["model"]["loader_sha256"]

    first = audit()
    assert audit() == first
    Path("lib/far_away.py").write_text("SIGN = -1")
    second = audit()
    assert second != first and sys.modules.pop("far_away").SIGN == -1  # the hash is of the code that ran
    append("code/net.py")
    assert audit() not in (first, second)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--text-field", "txt"], "txt"),
        (["--data", "gone.jsonl"], "gone.jsonl"),
        (["--loader", "gone.py:load"], "no loader file"),
        (["--require", "shapp"], "shap"),
        (["--jobs", 2, "--scheduler", "tcp://127.0.0.1:1"], "either"),
        (["--attributions", "-"], "pipe"),
        (["--junit", "run/a.pt"], "would replace"),
        (["--out", "data.jsonl"], "would replace"),
        (["--out", "data.jsonl/below"], "Cannot write"),
    ],
)
def test_bad_input_is_refused_before_any_work(audits, options, said):
    assert_refused(batch(*options), said)
    assert not audits and not OUT.exists()


def test_a_bad_device_ends_the_batch(audits):
    assert_refused(batch("--device", "abacus"), "abacus")
    assert len(audits) == 1 and not (OUT / "batch.json").exists()


def test_other_files_are_never_replaced(audits):
    cli("check", "run/a.pt", "data.jsonl", *QUICK, "--examples", 4)
    saved = contents(OUT)
    assert_refused(batch(), "auditor check")
    assert contents(OUT) == saved
    (OUT / "run.json").unlink()
    assert_refused(batch(), "summary.parquet")
    assert not audits


def test_piped_data_resumes_by_its_content(audits, monkeypatch):
    for content, total in (("good plot", 2), ("good plot", 2), ("bad plot", 4)):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps({"text": content}).encode())))
        assert batch("--data", "-").code == 3
        assert len(audits) == total


def test_the_policy_can_raise_the_default_sample():
    write_data(Path("data.jsonl"))
    Path("pyproject.toml").write_text("[tool.auditor]\nmin_examples = 135\naccept_weak_model = true")
    assert batch(models=["run/a.pt"], examples=None).code == 0
    assert Report.load(OUT / "a").run["sample"]["audited"] == 135


@pytest.mark.slow
def test_the_exit_code_is_the_gravest(monkeypatch):
    def run_canned(work, jobs, processes):
        for job in jobs:
            kind = Path(job.checkpoint).stem
            if kind in ("2", "4"):
                yield job, Failure("no", int(kind))
            else:
                yield job, outcome_of(work, job)

    monkeypatch.setattr(Report, "exit_code", property(lambda report: int(report.run["model"]["name"][0])))
    monkeypatch.setattr(running, "run_locally", run_canned)
    for code in "03124":
        write_checkpoint(Path(f"{code}.pt"), seed=int(code))
        assert batch(models=["*.pt"]).code == int(code)


def test_a_full_disk_leaves_the_previous_reports(monkeypatch):
    first = batch()
    saved = contents(OUT)

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert_refused(batch("--seed", 1), "No space left")
        assert_refused(batch(), "No space left")
        assert_refused(batch("--out", "new"), "No space left")
    assert contents(OUT) == saved and cli("report", OUT).out == first.out


def test_an_unwritable_folder_is_refused_before_any_work(audits, monkeypatch):
    batch()
    saved = contents(OUT)
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)  # permissions do not bind root
    assert_refused(batch("--seed", 1), "Permission denied")
    assert contents(OUT) == saved and len(audits) == 2


@pytest.mark.slow
def test_a_kill_at_every_step_leaves_whole_reports(monkeypatch):
    """The batch replaces one report, keeps one and adds one, and is killed before each of its disk operations."""
    batch()
    write_checkpoint(Path("run/a.pt"), seed=7)
    Path("run/b.pt").write_text("damaged")
    write_checkpoint(Path("run/c.pt"), seed=8)
    shutil.copytree(OUT, "before")
    outcomes, run_here = {}, running.run_locally

    def recording(*arguments):
        for job, outcome in run_here(*arguments):
            outcomes[job.checkpoint] = outcome
            yield job, outcome

    monkeypatch.setattr(running, "run_locally", recording)
    batch()
    Path("outcomes.pickle").write_bytes(pickle.dumps(outcomes))
    command = ["batch", "run", "--data", "data.jsonl", *QUICK, "--examples", "4"]
    killer = [sys.executable, Path(__file__).parent.with_name("batch_killer.py"), *command]
    done = subprocess.run(killer, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    states = sorted(Path("killed").iterdir())
    assert len(states) > 20

    def replaying(work, jobs, processes):
        for job in jobs:
            outcome = outcomes[job.checkpoint]
            if isinstance(outcome, Audited) and job.earlier == outcome.report.run["batch"]["identity"]:
                yield job, Unchanged()
            else:
                redone.append(job.checkpoint)
                yield job, outcome

    monkeypatch.setattr(running, "run_locally", replaying)
    expected, seen = contents(OUT), set()
    for state in distinct_states(states):
        reports = {place.name: Report.load(place) for place in state.glob("[!.]*") if (place / "run.json").exists()}
        assert "a" in reports and summary(state).num_rows
        current = {
            name
            for name in reports
            if name != "b" and reports[name].run["batch"] == outcomes[f"run/{name}.pt"].report.run["batch"]
        }
        redone = []
        assert batch("--out", state).code == 2
        assert redone == [f"run/{name}.pt" for name in "abc" if name not in current]
        assert {OUT / path.relative_to(state): content for path, content in contents(state).items()} == expected
        seen.add((*sorted(reports), len(current)))
    assert seen == {("a", "b", 0), ("a", "b", 1), ("a", "b", "c", 2)}
