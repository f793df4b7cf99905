"""Methods and checks of the user's own, from a file, a package or Python. The examples are those of the manual."""

import json
import re
import sys
from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
from gate_support import flat, junit_results, policy_file
from support import (
    ROOT,
    SAMPLE_DATA,
    SAMPLE_MODEL,
    assert_refused,
    audited,
    cli,
    cli_process,
    rows,
    sample_records,
    scores,
    summary_row,
)

import auditor

METHOD, CAPTUM, CHECK, TESTS = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "plugins.md").read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def declared(code):
    exec(code, names := {})
    return names


def written(code, name="mine.py"):
    with open(name, "w") as file:  # noqa: PTH123
        file.write(code)
    return name


def audit(model=SAMPLE_MODEL, data=SAMPLE_DATA, **options):
    return auditor.audit(model, data, **{"examples": 4, "checks": "erasure", "methods": "random"} | options)


def heatmaps(report, method):
    return np.concatenate([scores(report, method, example["row"]) for example in audited(report)])


def test_the_shorthand_equals_leave_one_out_and_gets_its_verdict():
    run = cli(
        "check",
        SAMPLE_MODEL,
        SAMPLE_DATA,
        "--plugin",
        written(METHOD),
        "--require",
        "mine",
        "--methods",
        "loo",
        "--checks",
        "erasure",
    )
    report = auditor.Report.load("audit")
    assert run.code == 0 and run.out.startswith("PASS: mine")
    assert heatmaps(report, "mine") == pytest.approx(heatmaps(report, "loo"), abs=1e-5)
    assert summary_row(report, "mine", "gain")["value"] == pytest.approx(summary_row(report, "loo", "gain")["value"])


def test_a_file_runs_beside_the_defaults_and_in_explain():
    shown = json.loads(cli("explain", SAMPLE_MODEL, "The curry was stale!", "--plugin", written(METHOD), "--json").out)
    by_method = {heatmap["method"]: heatmap["scores"] for heatmap in shown["heatmaps"]}
    assert by_method["mine"] == pytest.approx(by_method["loo"], abs=1e-5)
    assert audit(plugin="mine.py", methods=None, examples=2).run["design"]["methods"][-3:] == [
        "mine",
        "rarity",
        "random",
    ]


def test_a_grouped_method_shares_the_models_passes():
    @auditor.method("pooled", signed=True, grouped=True)
    def pooled(model, examples):
        keeps = [~np.eye(len(each.units) + 1, len(each.units), dtype=bool) for each in examples]
        return [values[-1] - values[:-1] for values in model.targets(examples, keeps)]

    methods = (declared(METHOD)["mine"], pooled)
    alone, together = (audit(methods=[method], require=[method], examples=32) for method in methods)
    assert heatmaps(together, "pooled") == pytest.approx(heatmaps(alone, "mine"), abs=1e-4)
    assert together.run["stages"]["pooled"]["passes"] < alone.run["stages"]["mine"]["passes"] >= 32


def test_captum_reaches_the_embeddings_and_the_module():
    net, methods = tiny.model(), declared(CAPTUM)
    report = audit(
        auditor.wrap(net, tiny.tokenizer()), methods=[methods["saliency"], methods["first_layer"], "gradient"]
    )
    assert heatmaps(report, "first-layer") == pytest.approx(heatmaps(report, "gradient"), abs=1e-4)
    example = audited(report)[0]
    embedded = net.get_input_embeddings()(torch.tensor([tiny.tokenizer()(example["text"])["input_ids"]])).detach()
    logits = net(inputs_embeds=embedded.requires_grad_()).logits[0]
    (slopes,) = torch.autograd.grad(logits[1] - logits[0], embedded)
    expected = tiny.per_word(report, example["row"], example["text"], slopes[0].abs().sum(-1))
    assert scores(report, "saliency", example["row"]) == pytest.approx(expected, rel=1e-3)


def test_edited_records_and_a_second_hiding():
    @auditor.method("edited", signed=True)
    def edited(model, example):
        text = example.record.text
        texts = [f"{text[: unit.start]} {text[unit.end :]}" for unit in example.units]
        values = model.target_on(example, [replace(example.record, text=each) for each in (*texts, text)])
        return values[-1] - values[:-1]

    @auditor.method("masked", signed=True)
    def masked(model, example):
        values = model.target(example, ~np.eye(len(example.units) + 1, len(example.units), dtype=bool), hiding="mask")
        return values[-1] - values[:-1]

    report = audit(methods=[edited, masked, "loo"])
    assert heatmaps(report, "edited") == pytest.approx(heatmaps(report, "loo"), abs=1e-4)
    assert heatmaps(report, "masked") == pytest.approx(heatmaps(audit(methods="loo", hide="mask"), "loo"), abs=1e-4)


def test_a_need_that_the_model_lacks_is_a_skip():
    bag = auditor.wrap(
        torch.nn.Embedding(2, 2), str.split, lambda word: len(word) % 2, call=lambda net, ids: net(ids).sum(1)
    )
    report = audit(bag, require=[auditor.method("mine", needs=["attention"])(lambda model, example: 1 / 0)])
    assert report.verdict == "inconclusive" and "no weights" in summary_row(report, "mine", "gain")["reason"]


def test_a_check_is_averaged_gates_and_is_drawn_and_judged_again_where_it_is_absent(tmp_path):
    def policy(threshold):
        return policy_file(tmp_path, f'checks = ["focus"]\nrequire = "loo"\nthresholds.focus.share = {threshold}')

    report = audit(plugin=written(CHECK), policy=policy(0.2), examples=32, out="saved")
    sizes = [np.sort(np.abs(scores(report, "loo", example["row"]))) for example in audited(report)]
    row = summary_row(report, "loo", "share")
    assert row["value"] == pytest.approx(np.mean([each[-3:].sum() / each.sum() for each in sizes]))
    assert report.verdict == "pass" and row["required"] and 0.2 < row["low"] < row["value"] < row["high"]

    (tmp_path / "mine.py").unlink()
    files = [piece for kind in ("html", "markdown", "junit") for piece in (f"--{kind}", kind)]
    no_torch = "import sys; sys.modules['torch'] = None; from auditor._cli import main; main()"
    options = ["--policy", policy(0.999), "--details", *files]
    run = cli_process("report", "saved", *options, command=[sys.executable, "-c", no_torch])
    assert run.code == 1, run.err
    for shown in (run.out, (tmp_path / "html").read_text(), (tmp_path / "markdown").read_text()):
        assert "Is the heatmap short enough to read?" in flat(shown) and f"{row['value']:.2f}" in shown
    assert junit_results(tmp_path / "junit") == {"loo: focus.share": ["Failure"]}
    assert rows(report.summary, check="focus") == [
        each for each in json.loads(cli("report", "saved", "--json").out)["summary"] if each["check"] == "focus"
    ]


def test_a_declared_threshold_gates_in_its_direction_on_a_column_of_the_data():
    data = [record | {"Risk": 0.9} for record in sample_records(40)]
    verdicts = []
    for higher_is_better in (True, False):
        measure = auditor.Measure("risk", threshold=0.5, higher_is_better=higher_is_better)
        risk = auditor.check("risk", [measure], columns=["Risk"])(lambda _, example, __: example.record.columns["Risk"])
        verdicts.append(audit(data=data, checks=[risk], require="loo", examples=40).verdict)
    assert verdicts == ["pass", "fail"]


def test_an_entry_point_runs_only_when_it_is_named(tmp_path, monkeypatch):
    written(METHOD, "installed_plugin.py")
    written("raise SystemExit(0)", "broken_plugin.py")
    (info := tmp_path / "plugins-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plugins\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[auditor.plugins]\nmine = installed_plugin:mine\nbroken = broken_plugin\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert audit(methods=None, examples=2).run["plugins"] == {} and "installed_plugin" not in sys.modules
    for named in (
        {"methods": "mine"},
        {"plugin": "mine", "methods": None},
        {"policy": policy_file(tmp_path, 'require = "mine"')},
    ):
        assert len(heatmaps(audit(examples=2, **named), "mine"))
    assert_refused(cli("check", SAMPLE_MODEL, SAMPLE_DATA, "--plugin", "broken"), "plug-in broken")
    assert_refused(cli("check", SAMPLE_MODEL, SAMPLE_DATA, "--plugin", "absent"), "absent", "mine")


def method_that(body, name="mine", options=""):
    return f"import auditor\n@auditor.method({name!r}{options})\ndef mine(model, example):\n    {body}\n"


def check_that(body):
    opening = "import auditor\n@auditor.check('mine', [auditor.Measure('a')])\n"
    return f"{opening}def mine(model, example, scores):\n    {body}\n"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import no_such_library", ["mine.py, line 1", "no_such_library"]),
        ("def mine(:", ["mine.py", "SyntaxError"]),
        ("import sys; sys.exit(0)", ["mine.py"]),
        ("x = 1", ["mine.py has no method or check"]),
        ("import auditor\n@auditor.method\ndef mine(model, example): pass", ["mine.py, line 2", "takes a name first"]),
        (method_that("pass", "shap"), ["mine.py", "'shap'", "in use"]),
        (method_that("pass", "model"), ["'model'", "in use"]),
        (method_that("pass") * 2, ["'mine'", "in use"]),
        (method_that("pass", "a,b"), ["letters"]),
        (method_that("raise KeyError(example.record.text)"), ["method mine", "row 1", "KeyError at mine.py:4"]),
        (method_that("raise SystemExit(0)"), ["method mine", "row 1"]),
        (method_that("return [1.0]"), ["method mine", "1 score for row 1"]),
        (method_that("return None"), ["method mine", "row 1", "NoneType"]),
        (method_that("return [unit.text for unit in example.units]"), ["method mine", "not of numbers"]),
        (method_that("return model.target(example, [[True]])"), ["method mine", "row 1", "flags"]),
        (method_that("return []", options=", grouped=True"), ["method mine", "0 results for row 1"]),
        (method_that("model.module.train(); return [1] * 6"), ["method mine", "mode", "row 1"]),
        (method_that("next(model.module.parameters()).mul_(2); return [1] * 6"), ["method mine", "weights"]),
        (check_that("return 1 / 0"), ["check mine", "row 1", "ZeroDivisionError"]),
        (check_that("return 1.5"), ["check mine", "row 1", "not within"]),
        (check_that("return {'b': 1}"), ["check mine", "row 1", "keys a"]),
        (check_that("pass").replace("'a')", "'a', bounds=(1, 0))"), ["mine.a", "bounds"]),
    ],
)
@pytest.mark.one_in(2)
def test_a_bad_plugin_is_refused_by_its_name_and_the_row(code, words):
    data = written("the curry was stale and secret\n", "data.txt")
    run = cli("check", SAMPLE_MODEL, data, "--plugin", written(code))
    assert re.fullmatch("(INCONCLUSIVE: [^\n]*\n)?", run.out)  # the verdict does not wait for what is not required
    assert_refused(replace(run, out=""), *words)
    assert "secret" not in run.err


def test_a_grouped_method_that_raises_names_the_row_at_fault():
    row = audited(audit())[2]["row"]

    @auditor.method("mine", grouped=True)
    def mine(model, examples):
        return [np.ones(len(example.units)) * (1 // (example.record.row != row)) for example in examples]

    with pytest.raises(auditor.AuditError, match=f"mine failed on row {row} "):
        audit(methods=[mine])
    with pytest.raises(auditor.AuditError, match=r"@auditor\.method"):
        audit(methods=[lambda model, example: 0])


def test_scores_that_are_often_not_finite_withhold_the_verdict():
    loo = declared(METHOD)["mine"]
    patchy = auditor.method("patchy", signed=True)(
        lambda m, example: loo(m, example) * (example.record.row % 4 or np.nan)
    )
    report = audit(methods=[loo], require=[patchy], examples=64)
    assert report.verdict == "inconclusive" and "not finite" in summary_row(report, "patchy", "win_hiding")["reason"]
    assert summary_row(report, "mine", "win_hiding")["verdict"] == "pass"


@pytest.mark.slow
def test_a_baseline_of_another_version_is_refused():
    options = {"require": "mine", "examples": 128}
    audit(plugin=written(METHOD), out="last", **options)
    assert audit(plugin="mine.py", baseline="last", **options).verdict == "pass"
    with pytest.raises(auditor.AuditError, match="version 1 of mine"):
        audit(plugin=written(METHOD.replace("signed=True", "signed=True, version=2")), baseline="last", **options)


@pytest.mark.slow
def test_a_batch_runs_it_in_the_workers_and_audits_again_when_it_changes():
    written("SIGN = 1", "sign.py")
    written(
        METHOD.replace("import auditor", "import sign, auditor").replace(
            "return values", "values *= sign.SIGN\n    return values"
        )
        + CHECK
    )
    command = [
        "batch",
        SAMPLE_MODEL,
        "--data",
        SAMPLE_DATA,
        "--plugin",
        "mine.py",
        "--require",
        "mine",
        "--methods",
        "mine",
    ]
    command += ["--checks", "focus", "--examples", "32"]
    first, second = cli(*command), cli(*command)
    assert first.code == second.code == 0 and "Reus" in second.err and "Reus" not in first.err
    assert summary_row(auditor.Report.load("audit/model"), "mine", "share")["n"] == 32
    written("SIGN = -1", "sign.py")
    third = cli(*command)
    assert third.code == 1 and "plug-ins" in third.err


def test_the_manuals_own_tests_pass(tmp_path):
    net, tests = tiny.saved(tmp_path / "model.pt"), declared(TESTS)
    tests["test_my_method"](declared(METHOD)["mine"], SAMPLE_MODEL, sample_records(8))
    written("import auditor, tiny\nload = lambda path: auditor.wrap(tiny.model(), tiny.tokenizer())", "loader.py")
    tests["test_my_loader"](
        sample_records(8), lambda record: net(**tiny.tokenizer()(record.text, return_tensors="pt")).logits.softmax(-1)
    )
