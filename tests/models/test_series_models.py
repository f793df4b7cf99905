"""RETAIN and its stochastic forms: their equations, their training and their audit."""

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from made_up import VARIABLES, retain, save_retain, standardised, stays
from scipy.special import expit, logit, softmax
from support import assert_refused, audited, cli, rows, scores, summary_row, write_jsonl

import auditor
from auditor._nets.retain import SERIES_MODELS
from auditor._training.damage import spread_loss
from auditor._training.spread import measure_spread, state_of

RECORDS = stays(6)
GATES = {"methods": "attention", "checks": "erasure,permutation"}


def by_the_equations(net, inputs, noise, sample):
    """One sample's logit, a step at a time."""
    weights = {name: value.double().numpy() for name, value in net.state_dict().items()}
    eps = {name: value[0, sample].double().numpy() for name, value in vars(noise).items()}
    embedded = inputs[0].double().numpy() @ weights["embedding.weight"].T

    presence = np.tanh(10 * inputs[0].double().numpy()) ** 2
    read = embedded + presence @ weights["presence.weight"].T if net.settings.reads_missing else embedded

    def linear(name, values):
        return values @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def read_backwards(name):
        h = c = np.zeros(net.settings.hidden_size)
        states = []
        for v in read[::-1]:
            parts = [
                weights[f"{name}.weight_{kind}_l0"] @ x + weights[f"{name}.bias_{kind}_l0"]
                for kind, x in (("ih", v), ("hh", h))
            ]
            i, f, g, o = np.split(sum(parts), 4)
            c = expit(f) * c + expit(i) * np.tanh(g)
            states.append(h := expit(o) * np.tanh(c))
        return np.array(states[::-1])

    g, h = (
        read_backwards("step_reader") * eps["step_states"],
        read_backwards("dimension_reader") * eps["dimension_states"],
    )
    e, d = linear("step_mean", g)[:, 0], linear("dimension_mean", h)
    if net.architecture == "ua-independent":
        e = e + np.logaddexp(0, weights["step_constant"]) * eps["steps"]
        d = d + np.logaddexp(0, weights["dimension_constant"]) * eps["dimensions"]
    elif net.architecture.startswith("ua"):
        e = e + np.logaddexp(0, linear("step_spread", g)[:, 0]) * eps["steps"]
        d = d + np.logaddexp(0, linear("dimension_spread", h)) * eps["dimensions"]
    alpha = np.eye(len(e))[(e + eps["steps"]).argmax()] if net.architecture == "retain-stochastic" else softmax(e)
    summary = alpha @ (np.tanh(d) * embedded) * eps["summary"]
    extra = np.logaddexp(0, linear("logit_spread", summary)) * eps["logit"] if net.architecture == "ua-plus" else 0
    return (linear("output", summary) + extra).item()


@pytest.mark.parametrize(("architecture", "reads_missing"), [*((name, False) for name in SERIES_MODELS), ("ua", True)])
def test_each_sample_follows_the_equations_and_its_contributions_sum_to_its_logit(architecture, reads_missing):
    net = retain(architecture, reads_missing=reads_missing)
    inputs = standardised(net, RECORDS[0])
    noise = net.noise(1, 5, inputs.shape[1], dropout=True)
    logits = net(inputs, noise)[0]
    assert logits.tolist() == pytest.approx([by_the_equations(net, inputs, noise, at) for at in range(5)], abs=1e-4)
    attended = net.attend(inputs, noise)
    terms, bias = (
        net.contributions(inputs, attended.alpha, attended.beta, noise),
        net.bias(attended.alpha, attended.values, noise),
    )
    assert torch.allclose(terms.sum((2, 3)) + bias, logits, atol=1e-5)
    assert (bias == net.output.bias).all() == (architecture != "ua-plus")


def test_padding_changes_nothing():
    net = retain("retain")
    inputs = standardised(net, RECORDS[0])
    longer, noise = torch.cat([torch.ones(1, 3, 3), inputs], dim=1), net.noise(1, 1, 1, dropout=False)
    present = torch.arange(longer.shape[1])[None] >= 3
    assert torch.allclose(net(longer, noise, present), net(inputs, noise), atol=1e-6)


def test_a_hard_choice_is_drawn_with_the_probabilities_of_alpha():
    hard, soft = retain("retain-stochastic"), retain("retain")
    for net in (hard, soft):
        net.step_mean.weight.mul_(20)
    inputs = standardised(hard, RECORDS[0])
    chosen = hard.attend(inputs, hard.noise(1, 4000, inputs.shape[1], dropout=False)).alpha[0].mean(0)
    assert torch.allclose(chosen, soft.attend(inputs, soft.noise(1, 1, 1, dropout=False)).alpha[0, 0], atol=0.03)


def test_the_audit_of_retain_matches_plain_pytorch(tmp_path):
    net = retain("retain")
    report = auditor.audit(save_retain(tmp_path / "m.pt", net), RECORDS)
    noise = net.noise(1, 1, 1, dropout=False)
    assert report.attributions["spread"].null_count == len(report.attributions)
    for example in audited(report):
        row, sign = example["row"], 1 if example["prediction"] == "1" else -1
        record, cells = RECORDS[row - 1], rows(report.attributions, row=row, method="loo")
        observed = {
            (step, VARIABLES[at])
            for step, values in enumerate(record["series"])
            for at in range(3)
            if values[at] is not None
        }
        assert {(cell["start"], cell["text"]) for cell in cells} == observed and len(cells) == len(observed)

        inputs = standardised(net, record).requires_grad_()
        whole = sign * net(inputs, noise).sum()
        slopes = (torch.autograd.grad(whole, inputs)[0] * inputs)[0].detach().numpy()
        assert logit(example["probability"]) == pytest.approx(whole.item(), abs=1e-4)
        for method in ("attention", "shap"):
            assert scores(report, method, row).sum() + sign * report.run["model"]["bias"] == pytest.approx(
                whole.item(), abs=1e-4
            )
        assert scores(report, "gradient", row) == pytest.approx(
            [slopes[c["start"], c["segment"]] for c in cells], abs=1e-4
        )
        for cell in cells:
            hidden = inputs.detach().clone()
            hidden[0, cell["start"], cell["segment"]] = 0
            assert cell["score"] == pytest.approx(whole.item() - sign * net(hidden, noise).item(), abs=1e-4)
        assert (
            len({(cell["segment"], cell["score"]) for cell in rows(report.attributions, row=row, method="shap")}) <= 3
        )
        other = scores(report, "adversarial", row).sum() + sign * report.run["model"]["bias"]
        assert abs(expit(other) - example["probability"]) <= 0.0101


@pytest.mark.parametrize("architecture", SERIES_MODELS[1:])
@pytest.mark.slow
def test_a_stochastic_audit_runs_everything_and_repeats_exactly(architecture, tmp_path):
    model = save_retain(tmp_path / "m.pt", retain(architecture))
    options = {"samples": 6} | ({} if architecture == "ua" else {"methods": "attention,loo", "checks": "abstention"})
    first, again = (auditor.audit(model, RECORDS[:2], **options) for _ in range(2))
    for table in ("summary", "measurements", "attributions", "curves", "predictions"):
        assert getattr(first, table) == getattr(again, table)
    spread = {row["method"] for row in first.attributions.to_pylist() if row["spread"]}
    assert spread == set(first.run["design"]["methods"]) - {"random", "rarity", "rollout", "attention-gradient"}
    assert auditor.audit(model, RECORDS[:2], seed=1, **options | GATES).examples != first.examples
    if architecture == "ua":
        checks = {"erasure", "permutation", "agreement", "adversarial", "completeness"}
        assert {row["check"] for row in first.summary.to_pylist() if row["n"]} == checks | {
            "calibration",
            "abstention",
            "stability",
        }


def test_noise_belongs_to_the_record_and_its_perturbed_copies_share_it(tmp_path):
    net = retain("ua-plus")
    net.embedding.weight[:, 2] = 0
    model, options = save_retain(tmp_path / "m.pt", net), {"methods": "loo", "require": "loo", "checks": "erasure"}
    report = auditor.audit(model, RECORDS, **options)
    ignored = rows(report.attributions, method="loo", text="noise")
    assert ignored and max(abs(cell[column]) for cell in ignored for column in ("score", "spread")) < 1e-5
    alone = auditor.audit(model, RECORDS[3:4], batch_tokens=1, **options)
    assert scores(alone, "loo", 1) == pytest.approx(scores(report, "loo", 4), abs=1e-5)


def test_the_spread_of_a_contribution_is_that_of_the_nets_own_samples(tmp_path):
    net = retain("ua")
    report = auditor.audit(save_retain(tmp_path / "m.pt", net), RECORDS[:1], samples=3000, **GATES)
    inputs = standardised(net, RECORDS[0])
    attended = net.attend(inputs, noise := net.noise(1, 3000, inputs.shape[1], dropout=True))
    expected = net.contributions(inputs, attended.alpha, attended.beta, noise)[0].std(0)
    for cell in rows(report.attributions, method="attention"):
        assert cell["spread"] == pytest.approx(expected[cell["start"], cell["segment"]].item(), rel=0.15)


@pytest.mark.slow
def test_random_lands_at_chance_on_a_stochastic_model(tmp_path):
    options = {"require": "random", "methods": "random", "checks": "erasure", "examples": "all", "samples": 8}
    report = auditor.audit(save_retain(tmp_path / "m.pt", retain("ua")), stays(256), **options)
    for measure in ("win_hiding", "win_keeping"):
        row = summary_row(report, "random", measure)
        assert row["n"] > 60 and row["low"] < 0.5 < row["high"]


def planted(through_the_gate):
    """The pulse decides. It acts through its own weight, or by turning the gate of another variable."""
    net = retain("retain", embedding_size=3, hidden_size=4)
    for parameter in net.parameters():
        parameter.zero_()
    net.mean, net.deviation = torch.zeros(3), torch.ones(3)
    net.embedding.weight.copy_(torch.eye(3))
    if through_the_gate:
        net.dimension_reader.bias_ih_l0.copy_(torch.tensor([9.0, 9, 0, 9]).repeat_interleave(4))
        net.dimension_reader.weight_ih_l0[8, 0] = net.dimension_mean.weight[1, 0] = net.output.weight[0, 1] = 4
    else:
        net.dimension_mean.bias[0], net.output.weight[0, 0] = 3, 30
    return net


@pytest.mark.parametrize(("through_the_gate", "verdict"), [(False, "pass"), (True, "fail")])
def test_contributions_pass_only_if_they_name_the_cell_that_decides(through_the_gate, verdict, tmp_path):
    rng = np.random.default_rng(0)
    records = [
        {"series": [[None if step < 7 else (-1) ** number, 1, rng.normal()] for step in range(8)]}
        for number in range(128)
    ]
    assert auditor.audit(save_retain(tmp_path / "m.pt", planted(through_the_gate)), records, **GATES).verdict == verdict


UNSTABLE = "its heatmaps change too much from one set of samples to the next; raise --samples"


@pytest.mark.slow
def test_heatmaps_that_do_not_repeat_make_the_verdict_inconclusive_until_there_are_more_samples(tmp_path):
    model, records = (
        save_retain(tmp_path / "m.pt", retain("retain-stochastic")),
        [{"series": stay["series"]} for stay in stays(48)],
    )
    few, many = (
        auditor.audit(model, records, samples=samples, out=tmp_path / str(samples), **GATES) for samples in (1, 100)
    )
    assert summary_row(few, "attention", "correlation")["value"] < 0.5
    assert {(row["verdict"], row["reason"]) for row in rows(few.summary, required=True)} == {("inconclusive", UNSTABLE)}
    assert few.run["sample"]["audited"] == 32
    (tmp_path / "loose.toml").write_text("[thresholds]\nerasure.win_hiding = 0.1")
    assert "raise --samples" in " ".join(cli("report", tmp_path / "1", "--policy", tmp_path / "loose.toml").out.split())
    assert summary_row(many, "attention", "correlation")["value"] > 0.8
    assert UNSTABLE not in many.summary["reason"].to_pylist()


def test_a_users_own_scores_for_cells_are_audited(tmp_path):
    model = save_retain(tmp_path / "m.pt", retain("retain"))
    first = auditor.audit(model, RECORDS, out=tmp_path / "out", **GATES)
    report = auditor.audit(model, RECORDS, attributions=f"{tmp_path}/out/attributions.parquet#attention", **GATES)
    assert summary_row(report, "custom", "gain")["value"] == pytest.approx(
        summary_row(first, "attention", "gain")["value"]
    )
    pq.write_table(first.attributions.drop_columns("segment"), tmp_path / "bare.parquet")
    with pytest.raises(auditor.AuditError, match="no column 'segment'"):
        auditor.audit(model, RECORDS, attributions=f"{tmp_path}/bare.parquet#attention")
    with pytest.raises(auditor.AuditError, match="which has 3 variables"):
        auditor.audit(
            model,
            RECORDS,
            attributions=write_jsonl(
                tmp_path / "far.jsonl", [{"row": 1, "segment": 3, "start": 0, "end": 1, "score": 1}]
            ),
        )


def train(folder, records, *options):
    data = write_jsonl(folder / "train.jsonl", records)
    return cli("train", data, "-o", folder / "model.pt", "--embedding-size", 8, "--hidden-size", 8, *options)


@pytest.mark.parametrize("architecture", SERIES_MODELS)
@pytest.mark.one_in(3)
def test_training_learns_from_series_of_any_length(architecture, tmp_path):
    records, dev = stays(200), write_jsonl(tmp_path / "dev.jsonl", stays(60, seed=1))
    run = train(tmp_path, [*records, {"series": [], "label": 1}], "--arch", architecture, "--dev", dev, "--epochs", 12)
    saved = torch.load(tmp_path / "model.pt", weights_only=True)
    facts = saved["training"]
    assert f"AUROC {facts['dev_auroc']:.3f}, ECE {facts['dev_ece']:.3f}" in run.out and facts["dev_auroc"] > 0.9
    assert "1 of the records with nothing observed left out" in run.err
    assert ("The spread of alpha" in run.out) == architecture.startswith("ua")
    is_new = architecture in ("ua", "ua-plus")  # an older auditor still reads the others
    assert (saved["format_version"], "reads_missing" in saved["settings"]) == (2 + is_new, is_new)
    values = np.concatenate([np.array(record["series"], dtype=float) for record in records])
    assert saved["weights"]["mean"].tolist() == pytest.approx(np.nanmean(values, 0), abs=1e-4)
    assert saved["weights"]["deviation"].tolist() == pytest.approx(np.nanstd(values, 0), rel=1e-4)
    report = auditor.audit(tmp_path / "model.pt", dev, methods="attention", checks="calibration", examples=1)
    tolerance = 1e-9 if architecture == "retain" else 0.05
    assert summary_row(report, "model", "auroc")["value"] == pytest.approx(facts["dev_auroc"], abs=tolerance)


def test_training_with_one_class_in_the_dev_set_or_three_in_all(tmp_path):
    dev = write_jsonl(tmp_path / "dev.jsonl", [record | {"label": 0} for record in RECORDS])
    run = train(tmp_path, stays(20), "--arch", "ua", "--no-mc-dropout", "--dev", dev, "--epochs", 1)
    saved = torch.load(tmp_path / "model.pt", weights_only=True)
    assert (
        "AUROC undefined" in run.out and saved["training"]["dev_auroc"] is None and not saved["settings"]["mc_dropout"]
    )
    three = [record | {"label": number % 3} for number, record in enumerate(RECORDS)]
    assert_refused(train(tmp_path, three, "--arch", "ua"), "two classes", "has 3")
    assert_refused(train(tmp_path, RECORDS, "--arch", "retain", "--embeddings", "x.txt"), "does not apply")


def test_the_trained_spread_rises_on_damaged_records():
    net, present = (
        retain("ua", reads_missing=True, hidden_size=12).requires_grad_(),
        torch.ones(64, 3, dtype=torch.bool),
    )
    net.dimension_spread.bias.detach().fill_(-2)
    optimiser = torch.optim.Adam([*net.dimension_spread.parameters(), *net.presence.parameters()], 0.05)
    for _ in range(100):
        optimiser.zero_grad()
        spread_loss(net, torch.randn(64, 3, 3), present).backward()
        optimiser.step()
    whole = torch.randn(64, 3, 3)
    with torch.no_grad():
        clean, withheld = (measure_spread(net, [(each, present)])["beta"]["mean"] for each in (whole, whole.triu(1)))
    assert withheld > 1.2 * clean


def test_a_spread_is_told_to_vary_to_be_constant_or_to_have_collapsed():
    varying, collapsed = retain("ua"), retain("ua")
    varying.step_spread.weight.mul_(10)
    collapsed.step_spread.bias.fill_(-9)
    inputs = standardised(varying, RECORDS[0])
    batches = [(inputs, torch.ones(inputs.shape[:2], dtype=torch.bool))]
    states = [state_of(measure_spread(net, batches)["alpha"]) for net in (varying, retain("ua-independent"), collapsed)]
    assert states == ["depends on the input", "is nearly constant", "has collapsed"]


def test_the_terminal_speaks_of_cells_and_names_the_least_certain_variable(tmp_path):
    net = retain("ua", embedding_size=3, mc_dropout=False)
    net.embedding.weight.copy_(torch.eye(3))
    net.dimension_mean.weight.zero_()
    net.dimension_mean.bias.copy_(torch.tensor([3, 0.8, 0.1]))
    net.step_spread.bias.fill_(-9)
    data = write_jsonl(tmp_path / "data.jsonl", stays(24))
    run = cli(
        "check",
        save_retain(tmp_path / "m.pt", net),
        data,
        "--methods",
        "attention",
        "--checks",
        "abstention",
        "--out",
        tmp_path / "out",
        "--details",
    )
    said = " ".join(run.out.split())
    assert "Most certain variables: pulse" in said and "Least certain variables: noise" in said
    assert "highlighted cells" in said and "word" not in said and max(map(len, run.out.splitlines())) <= 80
