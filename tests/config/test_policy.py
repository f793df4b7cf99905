import pytest
from gate_support import check, flat, policy_file, saved
from support import SAMPLE_MODEL, assert_refused, cli, rows, sample_records

import auditor
from auditor._config.policy import Policy
from auditor._config.policy_file import PolicyFile
from auditor._config.settings import Settings
from auditor._engine.request import Request

EVERY_KEY = """
require = ["integrated-gradients"]
checks = ["erasure", "regression"]
min_examples = 256
inconclusive = "warn"
[thresholds]
erasure.win_hiding = 0.8
"agreement.tau_loo" = 0.5
"""

DEFAULT = Policy(
    require=("attention",),
    checks=("erasure", "permutation", "citations"),
    thresholds={},
    min_examples=0,
    inconclusive="block",
)


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


def resolved(**options):
    settings = Settings.of(options)
    return Request.of(settings, PolicyFile.for_audit(settings)).policy


def judged(tmp_path, text, *options):
    return cli("report", saved(tmp_path / "audit"), "--policy", policy_file(tmp_path, text), *options)


def test_every_key_is_read_and_survives_json(tmp_path):
    policy = resolved(policy=policy_file(tmp_path, EVERY_KEY))
    assert (policy.require, policy.checks) == (("integrated-gradients",), ("erasure", "regression"))
    assert (policy.min_examples, policy.inconclusive) == (256, "warn")
    assert policy.thresholds == {"erasure.win_hiding": 0.8, "agreement.tau_loo": 0.5}
    assert Policy.model_validate_json(policy.model_dump_json()).model_dump() == policy.model_dump()


def test_require_beats_the_file_which_beats_the_project(tmp_path):
    assert resolved() == DEFAULT
    policy_file(tmp_path, '[tool.auditor]\nrequire = ["shap"]\nmin_examples = 64', "pyproject.toml")
    file = policy_file(tmp_path, 'require = ["loo"]')
    assert resolved().require == resolved(policy="pyproject.toml").require == ("shap",)
    assert (resolved(require="gradient").require, resolved(require="gradient").min_examples) == (("gradient",), 64)
    assert (resolved(policy=file).require, resolved(policy=file).min_examples) == (("loo",), 0)
    assert resolved(policy=file, require="gradient").require == ("gradient",)


def test_the_project_policy_is_found_above_but_not_outside_the_repository(tmp_path, monkeypatch):
    policy_file(tmp_path, '[tool.auditor]\nrequire = ["shap"]', "pyproject.toml")
    (inner := tmp_path / "package").mkdir()
    policy_file(inner, "not even TOML", "pyproject.toml")
    monkeypatch.chdir(inner)
    assert (resolved().require, resolved().file) == (("shap",), "../pyproject.toml")
    (inner / ".git").mkdir()
    assert resolved() == DEFAULT


def test_a_broken_project_policy_is_not_ignored(tmp_path):
    policy_file(tmp_path, "[tool.auditor]\nrequire = [shap]", "pyproject.toml")
    assert_refused(check("out"), "pyproject.toml", "not valid TOML", "line 2")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("min_exampels = 5", "Did you mean 'min_examples'"),
        ('require = ["atention"]', "Did you mean 'attention'"),
        ('checks = ["erasur"]', "Did you mean 'erasure'"),
        ("thresholds.erasure.win_hidng = 0.8", "Did you mean 'erasure.win_hiding'"),
        ("thresholds.agrement.tau_loo = 0.8", "Did you mean 'agreement'"),
        ("thresholds.win_hiding = 0.8", "Did you mean 'erasure.win_hiding'"),
        ("thresholds.erasure = 0.8", "erasure.win_keeping"),
        ("thresholds.erasure.win_hiding = 80", "from 0 to 1"),
        ("thresholds.erasure.win_hiding = nan", "must be a number"),
        ("thresholds.erasure.win_hiding = true", "must be a number"),
        ('[thresholds]\nerasure.gain = 0.1\n"erasure.gain" = 0.2', "set twice"),
        ("[thresholds]\nmin_examples = 256", "Move it above"),
        ("thresholds = 0.8", "takes a table"),
        ('inconclusive = "warning"', "Did you mean 'warn'"),
        ('min_examples = "many"', "whole number"),
        ("require = [1]", "list of names"),
        ("[tool.other]", "no [tool.auditor]"),
        # Each of these would gate on nothing.
        ("require = []", "nothing would gate"),
        ("checks = []", "nothing would gate"),
        ('checks = ["erasure", "agreement"]', "agreement has no threshold"),
        ('require = ["attention", "shap"]\nchecks = ["permutation"]', "gates on nothing for shap"),
    ],
)
def test_a_bad_policy_is_refused_before_any_work(tmp_path, text, words):
    assert_refused(check("out", "--policy", policy_file(tmp_path, text), model="absent.pt"), "policy.toml", words)


@pytest.mark.parametrize("option", ["--policy", "--baseline"])
@pytest.mark.parametrize("value", ["", "absent"])
def test_a_missing_file_never_turns_the_gate_off(option, value):
    assert_refused(check("out", option, value), value or option)


def test_a_stricter_threshold_fails_without_calling_the_method_unfaithful(tmp_path):
    run = judged(tmp_path, "thresholds.erasure.win_hiding = 1.0", "--details")
    assert run.code == 1
    assert run.out.startswith("FAIL: loo does not meet the policy.")
    assert "wrong words" not in run.out and "erasure.win_hiding 1 (default 0.667)" in run.out


def test_a_looser_policy_is_a_warning_and_claims_nothing(tmp_path):
    run = judged(tmp_path, 'require = ["random"]\n[thresholds.erasure]\nwin_hiding = 0.1\nwin_keeping = 0.1\nshown = 0')
    assert run.code == 0
    assert flat(run.out).count("looser than the default") == 3 and "matter more than random ones." not in flat(run.out)
    assert "does not gate on permutation" in flat(judged(tmp_path, 'require = "attention"\nchecks = "erasure"').out)


def test_a_threshold_gates_unless_checks_leaves_it_out_and_then_it_warns(tmp_path):
    text = 'require = ["attention"]\nthresholds.agreement.tau_loo = 0.9\n'
    assert judged(tmp_path, text).code == 1
    run = judged(tmp_path, text + 'checks = ["permutation"]\nthresholds.permutation.moved = 0.01')
    assert run.code == 0 and "(agreement.tau_loo) gates nothing" in flat(run.out)
    assert "agreement does not apply to loo" in flat(judged(tmp_path, text, "--require", "loo").out)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("thresholds.plausibility.auprc = 0.1", "the data has no rationales"),
        ('checks = ["erasure", "regression"]', "no --baseline was given"),
    ],
)
def test_a_gating_check_that_cannot_run_blocks(tmp_path, text, reason):
    run = check("out", "--require", "loo", "--examples", 64, "--policy", policy_file(tmp_path, text))
    assert run.code == 3 and reason in flat(run.out)
    assert judged(tmp_path, text).code == 3


def test_a_threshold_on_any_measure_is_shown(tmp_path):
    run = judged(tmp_path, "thresholds.erasure.sufficiency = -0.9")
    assert run.code == 1 and "Drop on keeping only its top words (needs at most -0.90)" in flat(run.out)


def test_min_examples_withholds_a_pass_but_not_a_fail(tmp_path):
    policy = policy_file(tmp_path, "min_examples = 256")
    report = auditor.audit(SAMPLE_MODEL, sample_records(64), policy=policy, require="loo", methods="loo")
    assert {row["verdict"] for row in rows(report.summary, required=True)} == {"inconclusive"}
    run = judged(tmp_path, "min_examples = 256")
    assert run.code == 3 and "min_examples is 256" in flat(run.out) and "--examples 256" in flat(run.out)
    assert "your product" not in run.out
    assert judged(tmp_path, "min_examples = 256\nthresholds.erasure.win_hiding = 1.0").code == 1


def test_warn_changes_the_exit_code_of_inconclusive_and_nothing_else(tmp_path):
    policy = policy_file(tmp_path, 'inconclusive = "warn"')
    run = check("out", "--require", "loo", "--examples", 8, "--policy", policy)
    assert run.code == 0 and run.out.startswith("INCONCLUSIVE") and "This is not a pass" in run.out
    report = auditor.Report.load("out")
    assert (report.verdict, report.exit_code) == ("inconclusive", 0)
    assert judged(tmp_path, 'inconclusive = "warn"\nthresholds.erasure.win_hiding = 1.0').code == 1
