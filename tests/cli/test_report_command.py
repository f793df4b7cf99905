import json
import subprocess
import sys

import pytest
from gate_support import contents, flat, measured, policy_file, saved
from support import SAMPLE_DATA, SAMPLE_MODEL, assert_refused, cli, rows

import auditor


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)
    return saved(tmp_path / "audit")


def as_json(*arguments):
    run = cli("report", *arguments, "--json")
    content = json.loads(run.out)
    assert content["exit_code"] == run.code
    return content


def test_with_no_options_it_gives_the_saved_result(folder):
    content = as_json(folder)
    assert (content["verdict"], content["judged_again"]) == ("pass", None)
    assert content["summary"] == measured().summary.to_pylist()


def test_judging_again_equals_auditing_again_and_changes_no_file(folder):
    before = contents(folder)
    content = as_json(folder, "--require", "attention")
    fresh = auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, examples=128, methods=["attention"], checks=["erasure"])
    assert content["exit_code"] == fresh.exit_code
    required = [row for row in content["summary"] if row["required"]]
    assert required == [pytest.approx(row) for row in rows(fresh.summary, required=True)]
    run = cli("report", folder, "--require", "random")
    assert run.code == 1 and "The saved verdict, for loo, stays pass" in flat(run.out)
    assert contents(folder) == before


def test_a_method_that_was_not_measured_does_not_pass(folder):
    run = cli("report", folder, "--require", "loo", "--require", "shap")
    assert run.code == 3 and "For shap, erasure could not run: it was not measured" in flat(run.out)


def test_attention_does_not_pass_on_erasure_alone(folder, tmp_path):
    auditor.audit(
        SAMPLE_MODEL, SAMPLE_DATA, examples=64, require="loo", methods="attention", checks="erasure", out=folder
    )
    policy = policy_file(tmp_path, "[thresholds.erasure]\nwin_hiding = 0.01\nwin_keeping = 0.01\nshown = 0.01")
    details = cli("report", folder, "--policy", policy, "--details")
    assert "attention cannot pass here: permutation did not run" in flat(details.out)
    run = cli("report", folder, "--policy", policy, "--require", "attention")
    assert run.code == 3 and "permutation could not run" in flat(run.out)


@pytest.mark.slow
def test_min_examples_keeps_auto_going_and_a_side_sample_does_not_meet_it(folder, tmp_path):
    policy = policy_file(tmp_path, 'require = ["loo"]\nmin_examples = 256')
    report = auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, policy=policy, methods="gradient", checks="erasure", out=folder)
    assert (report.verdict, report.run["sample"]["audited"]) == ("pass", 256)
    run = cli("report", folder, "--require", "gradient")
    assert run.code == 3 and "128 examples were measured, and the policy's min_examples is 256" in flat(run.out)


def test_which_policy_applies(folder, tmp_path):
    def rules(*options):
        policy = as_json(folder, *options)["policy"]
        return policy["require"], policy["min_examples"]

    assert rules("--policy", policy_file(tmp_path, "min_examples = 1")) == (["loo"], 1)
    assert rules("--policy", policy_file(tmp_path, 'require = ["gradient"]')) == (["gradient"], 0)
    policy_file(tmp_path, '[tool.auditor]\nrequire = ["shap"]\nmin_examples = 2', "pyproject.toml")
    assert rules() == (["loo"], 0)  # another project's rules do not change a saved verdict
    assert rules("--policy", "pyproject.toml") == (["shap"], 2)
    policy = policy_file(tmp_path, "min_examples = 3")
    auditor.audit(SAMPLE_MODEL, SAMPLE_DATA, examples=2, policy=policy, methods="random", checks="erasure", out=folder)
    policy.unlink()
    assert rules() == (["attention"], 3)


def test_it_imports_no_torch(folder):
    arguments = ["auditor", "report", "audit", "--require", "loo", "--no-text"]
    arguments += ["--junit", "j.xml", "--markdown", "m.md", "--html", "h.html"]
    script = f"import sys; sys.modules['torch'] = None; sys.argv = {arguments}; import auditor._cli as c; c.main()"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all((folder.parent / name).stat().st_size for name in ("j.xml", "m.md", "h.html"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--require", "shapp"], "Did you mean 'shap'"),
        (["--junit", "audit/run.json"], "would replace"),
        (["--html", "audit/summary.parquet"], "would replace"),
        (["--junit", "same", "--markdown", "./same"], "would replace"),
        (["--junit", ".git"], "is a folder"),
        (["--junit", "audit/run.json/j.xml"], "is a file"),
    ],
)
def test_bad_options_are_refused(folder, options, words):
    assert_refused(cli("report", folder, *options), words)


def test_what_is_not_a_whole_report_is_refused(folder, tmp_path):
    assert_refused(cli("report", "absent"), "no report folder")
    assert_refused(cli("report", tmp_path), "not a whole auditor report")
    run = json.loads((folder / "run.json").read_text())
    for damaged in ("{", "[]", json.dumps(run | {"verdict": "fail"}), json.dumps({**run, "files": 1})):
        (folder / "run.json").write_text(damaged)
        assert_refused(cli("report", folder), "not a whole auditor report")
    (folder / "run.json").write_text(json.dumps(run))
    (folder / "curves.parquet").write_bytes(b"PAR1")
    assert_refused(cli("report", folder), "curves.parquet")
