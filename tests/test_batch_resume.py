"""What is reused, what is refused, and what a failing disk leaves. Jobs run in this process, to spare imports."""

import errno
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tiny
from batch_support import QUICK, contents, errors, summary, write_checkpoint, write_data, write_loader, write_texts
from support import assert_refused, cli, write_jsonl

import auditor
from auditor import Report
from auditor._batch import fingerprint, running
from auditor._batch.auditing import audit_job
from auditor._batch.fingerprint import Fingerprinter
from auditor._batch.inputs import checked_work
from auditor._batch.job import Failure
from auditor._policy import Policy
from auditor._progress import Progress
from auditor._settings import Settings

OUT = Path("audit")


@pytest.fixture(autouse=True)
def audits(tmp_path, monkeypatch):
    """The checkpoints that have been audited."""
    done = []

    def run_here(work, jobs, processes):
        for job in jobs:
            done.append(job.checkpoint)
            yield job, audit_job(work, job, 0, Fingerprinter(work), Progress())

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
        ("words.json", lambda: append("code/words.json", " ")),
        ("auditor version", lambda: monkeypatch.setattr(fingerprint, "__version__", "99")),
    ]
    for number, (part, change) in enumerate(changes, 2):
        change()
        assert f"{part} changed" in batch(*options, models=["own"]).err
        assert len(audits) == number
    append("code/unrelated.py")
    assert "Reusing 1 of 1" in batch(*options, models=["own"]).err
    monkeypatch.chdir(shutil.copytree(".", tmp_path_factory.mktemp("copy"), dirs_exist_ok=True))
    assert "Reusing 1 of 1" in batch(*options, models=["own"]).err
    append("code/words.json", " ")
    assert "words.json changed" in batch(*options, models=["own"]).err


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


def model_hash(name, **options):
    return Fingerprinter(checked_work("data.jsonl", OUT, Settings(**options), Policy())).of(name)["model"]


@pytest.mark.parametrize(
    ("model", "options", "matter", "do_not"),
    [
        (
            "full",
            {},
            ["full/config.json", "full/vocab.txt", "full/model.safetensors"],
            ["full/optimizer.pt", "full/log"],
        ),
        ("full/checkpoint-5", {}, ["full/vocab.txt"], ["full/model.safetensors", "full/config.json"]),
        ("full/model.safetensors", {}, ["full/config.json", "full/vocab.txt"], ["full/next.pt"]),
        ("lora", {}, ["lora/adapter_model.bin", "full/model.safetensors", "full/vocab.txt"], []),
        ("named", {}, ["full/vocab.txt"], ["full/model.safetensors"]),
        ("run/a.pt", {"base": "full"}, ["full/config.json"], ["full/model.safetensors", "run/b.pt"]),
        ("full", {"loader": "loader.py:load"}, ["full/log"], ["full/checkpoint-5/model.safetensors"]),
    ],
)
def test_a_model_is_all_the_files_that_loading_reads(model, options, matter, do_not):
    files = dict.fromkeys(["full/vocab.txt", "full/model.safetensors", "full/checkpoint-5/model.safetensors"], "")
    files |= dict.fromkeys(["full/config.json", "full/checkpoint-5/config.json"], '{"model_type": "bert"}')
    files |= {"lora/adapter_config.json": '{"base_model_name_or_path": "full"}', "loader.py": ""}
    files |= {"named/config.json": '{"model_type": "bert", "_name_or_path": "full"}'}
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    for name in [*matter, *do_not]:
        before = model_hash(model, **options)
        append(name, " ")
        assert (model_hash(model, **options) != before) == (name in matter), name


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
    assert audits == ["org/model", "org/typo", "trainer/checkpoint-5", "trainer"] and list(errors(OUT)) == ["typo"]
    assert Report.load(OUT / "org--model").summary.equals(Report.load(OUT / "trainer").summary)
    batch(models=models)
    assert audits[4:] == ["org/typo"]
    revision = "b" * 40
    batch(models=models)
    assert audits[5:] == ["org/model", "org/typo"]


def test_a_checkpoint_that_now_fails_has_no_report():
    batch()
    (OUT / "b" / "notes.txt").write_text("mine")
    for name in "ab":
        Path(f"run/{name}.pt").write_text("damaged")
    run = batch()
    assert run.code == 2 and run.err.count("earlier report was removed") == 2
    assert summary(OUT)["verdict"].to_pylist() == ["error", "error"]
    assert list(OUT.glob("*/*")) == [OUT / "b" / "notes.txt"]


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
        (["--out", "data.jsonl"], "is a file"),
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
    Path("pyproject.toml").write_text("[tool.auditor]\nmin_examples = 135")
    assert batch(models=["run/a.pt"], examples=None).code == 0
    assert Report.load(OUT / "a").run["sample"]["audited"] == 135


def test_the_exit_code_is_the_gravest(monkeypatch):
    def run_canned(work, jobs, processes):
        for job in jobs:
            kind = Path(job.checkpoint).stem
            if kind in ("2", "4"):
                yield job, Failure("no", int(kind))
            else:
                yield job, audit_job(work, job, 0, Fingerprinter(work), Progress())

    monkeypatch.setattr(Report, "exit_code", property(lambda report: int(report.run["model"]["name"][0])))
    monkeypatch.setattr(running, "run_locally", run_canned)
    for code in "03124":
        shutil.copy("run/a.pt", f"{code}.pt")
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


def test_a_kill_at_every_step_leaves_whole_reports(monkeypatch):
    """The batch replaces one report, removes one and adds one, and is killed before each of its disk operations."""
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
    killer = [sys.executable, Path(__file__).with_name("batch_killer.py"), *command]
    done = subprocess.run(killer, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    states = sorted(Path("killed").iterdir())
    assert len(states) > 25

    def replaying(work, jobs, processes):
        for job in jobs:
            redone.append(job.checkpoint)
            yield job, outcomes[job.checkpoint]

    monkeypatch.setattr(running, "run_locally", replaying)
    expected, seen = contents(OUT), set()
    for state in states:
        reports = {place.name: Report.load(place) for place in state.glob("[!.]*") if place.is_dir()}
        assert "a" in reports and summary(state).num_rows
        current = {
            name
            for name in reports
            if name != "b" and reports[name].run["batch"] == outcomes[f"run/{name}.pt"].run["batch"]
        }
        redone = []
        assert batch("--out", state).code == 2
        assert redone == [f"run/{name}.pt" for name in "abc" if name not in current]
        assert {OUT / path.relative_to(state): content for path, content in contents(state).items()} == expected
        seen.add((*sorted(reports), len(current)))
    assert seen == {("a", "b", 0), ("a", "b", 1), ("a", 1), ("a", "c", 2)}
