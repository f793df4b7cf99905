"""What a report says that each method costs, and what it recommends for a budget."""

import json
import shlex

import numpy as np
import pytest
import tiny
from planted import heatmaps, texts, wrapped
from support import ROOT, SAMPLE_MODEL, assert_refused, cli, sample_records, write_jsonl

import auditor

DATA = texts(32, length=5)


def passes(report):
    return {method: cost["passes"] for method, cost in report.run["costs"]["methods"].items()}


def said(run):
    return " ".join(run.out.replace("\\\n", "").split())


def test_a_method_costs_what_shipping_it_alone_does():
    methods = ["attention", "rollout", "attention-gradient", "gradient", "gradient-norm", "loo", "shap"]
    module, data = tiny.model("bert", "classes", ("a", "b")), [each["text"] for each in sample_records(1)]
    model = auditor.wrap(module, tiny.tokenizer(), call=lambda net, ids: net(ids).logits)  # so that no row is padded
    reported = passes(auditor.audit(model, data, checks="sparsity"))
    assert [reported[method] for method in methods[:5]] == [2, 2, 3, 3, 3]
    assert reported["integrated-gradients"] >= 1 + 2 * 16

    tokens = []
    module.get_input_embeddings().register_forward_hook(lambda _, ids, __: tokens.append(ids[0].numel()))
    for method in ("attention", "loo", "shap"):
        explainer = auditor.Explainer(model, method=method)
        explainer(data)
        tokens.clear()
        explainer(data)
        assert 0 <= reported[method] - sum(tokens) / tokens[0] < 1


def test_a_plug_in_pays_for_the_rows_that_another_method_ran():
    @auditor.method("again")
    def again(model, example):
        return -model.target(example, ~np.eye(len(example.units), dtype=bool))

    @auditor.method("unseen")
    def unseen(model, example):
        return np.arange(len(example.units), dtype=float)

    data = [" ".join(f"w{first + step}" for step in range(5)) for first in range(6)]
    supplied = heatmaps([{"text": text} for text in data], len)
    report = auditor.audit(wrapped(), data, methods=["loo", again, unseen], checks="erasure", attributions=supplied)
    assert passes(report) == {"loo": 1 + 4, "again": 1 + 4}  # five rows of four words, for a text of five


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Attention rests on a word that does nothing."""
    place = tmp_path_factory.mktemp("costs")
    model = wrapped({"bad": (0, -60), "good": (0, 60), "decoy": (1, 0)})
    data = texts(64, lambda number: ["decoy", "good" if number % 2 else "bad"], length=4)
    auditor.audit(model, data, methods="gradient,loo,shap", checks="erasure", examples=64, out=place / "audit")
    return place / "audit"


def test_a_budget_picks_the_best_within_it_and_changes_no_verdict(folder):
    def asked(*options):
        run = cli("report", folder, "--json", *options)
        assert run.code == 1
        return json.loads(run.out)

    plain = asked()
    cost = {method: each["passes"] for method, each in plain["costs"]["methods"].items()}
    gain = {each["method"]: each["value"] for each in plain["summary"] if each["measure"] == "gain"}
    assert cost["attention"] < cost["gradient"] < cost["loo"] < cost["shap"]
    assert plain["recommended"]["cheapest"] == "gradient" and not plain["recommended"]["fit"]
    for budget in (cost["gradient"], cost["loo"], cost["shap"]):
        within = [method for method in ("gradient", "loo", "shap") if cost[method] <= budget]
        assert gain[asked("--budget", budget)["recommended"]["chosen"]] == max(gain[method] for method in within)
    assert "--budget 3 --require gradient" in said(cli("report", folder, "--budget", 3))
    nothing = said(cli("report", folder, "--budget", 2.5))
    assert "None that passed fits the budget of 2.5 passes" in nothing
    assert "auditor fit" in nothing and "Switch" not in nothing


def test_every_format_shows_the_costs(folder, tmp_path):
    run = cli(
        "report", folder, "--budget", 3, "--details", "--html", tmp_path / "a.html", "--markdown", tmp_path / "a.md"
    )
    page = (tmp_path / "a.html").read_text()
    for text in (said(run), page, (tmp_path / "a.md").read_text()):
        assert "plain prediction" in text and "Within the budget of 3 passes, the best is gradient (3 passes)" in text
    assert all(f'data-method="{method}"' in page for method in ("attention", "gradient", "loo", "shap"))
    assert all(len(line) <= 80 for line in run.out.splitlines() if str(folder) not in line)


def test_a_budget_that_cannot_be_applied_is_refused(folder):
    for budget in (0.5, "nan", "inf"):
        assert_refused(cli("report", folder, "--budget", budget), "--budget takes")
    old = ROOT / "tests" / "fixtures" / "0.3.0" / "report"
    assert_refused(cli("report", old, "--budget", 3), "measured no costs")
    assert "plain prediction" not in cli("report", old).out


def test_the_fit_that_a_fail_proposes_runs_and_costs_one_pass(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = write_jsonl(tmp_path / "data.jsonl", [{"review": each["text"]} for each in sample_records(72)])
    (tmp_path / "strict.toml").write_text('checks = ["erasure"]\n[thresholds]\nerasure.win_hiding = 0.99')
    command = ["check", SAMPLE_MODEL, data, "--methods", "attention", "--checks", "erasure", "--text-field", "review"]
    run = cli(*command, "--policy", "strict.toml", "--examples", 32)
    proposed = shlex.split(run.out.replace("\\\n", "").partition("  auditor fit ")[2].splitlines()[0])
    assert run.code == 1 and "--text-field" in proposed
    assert cli("fit", *proposed, "--examples", 40).code == 0
    fitted = json.loads(cli(*command, "--fitted", "heatmap.json", "--examples", 4, "--json").out)
    assert fitted["costs"]["methods"]["fitted"]["passes"] == 1


def test_no_fit_is_proposed_for_a_function():
    model = auditor.wrap_predict(
        lambda batch: np.array([[5.0 * (name in text.split()) for name in ("bad", "good")] for text in batch]),
        task="classes",
        output="logits",
    )
    assert not auditor.audit(model, DATA, methods="loo", require="loo", examples=4).run["used"]["can_fit"]
