"""A user's own time series modules, written as tutorials write them, against plain PyTorch."""

import numpy as np
import pytest
import torch
from made_up import VARIABLES, long_form, stays
from support import assert_refused, audited, cli, rows, scores, skipped_methods, summary_row, write_jsonl
from torch import nn

import auditor

RECORDS = [{"id": each["id"], "series": each["series"]} for each in stays(4, steps=(5, 8))]
MEAN, STD = np.array([80.0, 120, 0]), np.array([10.0, 15, 1])
SCALED = {"variables": VARIABLES, "mean": MEAN, "std": STD}


class Retain(nn.Module):
    """It reads time backwards, leaves its weights in that order, and ends in a sigmoid."""

    def __init__(self, bypass=0.0):
        super().__init__()
        self.embed, self.out, self.bypass = nn.Linear(3, 4), nn.Linear(4, 1), bypass
        self.for_alpha, self.for_beta = nn.GRU(4, 5, batch_first=True), nn.GRU(4, 5, batch_first=True)
        self.alpha, self.beta = nn.Linear(5, 1), nn.Linear(5, 4)

    def forward(self, x):
        v = self.embed(x).flip(1)
        alpha = torch.softmax(self.alpha(self.for_alpha(v)[0]), dim=1)
        beta = torch.tanh(self.beta(self.for_beta(v)[0]))
        return torch.sigmoid(self.out((alpha * beta * v).sum(1) + self.bypass * v.mean(1))), alpha, beta

    def heatmap(self, x):
        _, alpha, beta = self(x)
        return ((alpha * beta * self.out.weight) @ self.embed.weight).flip(1) * x


class Pooled(nn.Module):
    def __init__(self, width=3, classes=2, normalise=lambda scores: scores.softmax(-1)):
        super().__init__()
        self.gru, self.score, self.out = nn.GRU(width, 6), nn.Linear(6, 1), nn.Linear(6, classes)
        self.normalise = normalise

    def forward(self, x):
        states = self.gru(x.transpose(0, 1))[0]
        weights = self.normalise(self.score(states)[..., 0].T)
        return self.out((weights.T[..., None] * states).sum(0)), weights


class Squeezing(Pooled):
    """It returns no weights, and cannot take one row."""

    def forward(self, x):
        states = self.gru(x.transpose(0, 1))[0]
        self.kept = self.score(states).squeeze().softmax(0)
        return self.out(torch.einsum("tr,trh->rh", self.kept, states))


def made(kind, *arguments, **options):
    torch.manual_seed(0)
    return kind(*arguments, **options).eval()


def inputs(record, missing=0.0):
    values = (np.array(record["series"], dtype=float) - MEAN) / STD
    return torch.tensor(np.where(np.isnan(values), missing, values), dtype=torch.float32)[None]


def audit(model, data=RECORDS, methods="attention", checks="erasure", **options):
    return auditor.audit(model, data, methods=methods, checks=checks, **options)


def at_cells(report, row, grid, method="attention"):
    return [float(grid[cell["start"], cell["segment"]]) for cell in rows(report.attributions, row=row, method=method)]


@torch.no_grad()
def test_a_tutorials_retain_gives_its_own_probabilities_and_contributions():
    net = made(Retain)
    report = audit(auditor.wrap_series(net, ["lives", "dies"], **SCALED), checks="permutation,adversarial")
    for example in audited(report):
        x, dies = inputs(RECORDS[example["row"] - 1]), example["prediction"] == "dies"
        probability = net(x)[0].item()
        assert example["probability"] == pytest.approx(probability if dies else 1 - probability, abs=1e-5)
        expected = at_cells(report, example["row"], net.heatmap(x)[0] * (1 if dies else -1))
        assert scores(report, "attention", example["row"]) == pytest.approx(expected, abs=1e-5)


@torch.no_grad()
@pytest.mark.parametrize(("bypass", "heatmap"), [(0, "weights"), (1, None)])
def test_reversed_weights_are_shown_at_their_own_steps(bypass, heatmap):
    net = made(Retain, bypass)
    report = audit(auditor.wrap_series(net, heatmap=heatmap, **SCALED))
    alpha = net(inputs(RECORDS[0]))[1][0].flip(0).expand(-1, 3)
    assert scores(report, "attention", 1) == pytest.approx(at_cells(report, 1, alpha), abs=1e-5)


def test_contributions_are_refused_where_they_do_not_add_up():
    with pytest.raises(auditor.AuditError, match="no contributions"):
        audit(auditor.wrap_series(made(Retain, 1), heatmap="contributions", **SCALED))


@pytest.mark.parametrize("honest", [True, False])
def test_returned_contributions_must_be_the_true_ones(honest):
    def call(net, x):
        return net(x)[0], net.heatmap(x) if honest else net.heatmap(x).roll(1, 2)

    report = audit(auditor.wrap_series(made(Retain), call=call, **SCALED))
    assert ("attention" in skipped_methods(report)) != honest


def sparse(scores):
    kept = (scores - scores.mean(-1, keepdim=True)).relu()
    return kept * kept.sum(-1, keepdim=True).clamp(min=1e-9).reciprocal() + (kept.sum(-1, keepdim=True) == 0) / 99


@torch.no_grad()
@pytest.mark.parametrize("normalise", [lambda scores: scores.softmax(-1), torch.sigmoid, sparse])
def test_returned_weights_are_read_whatever_computed_them(normalise):
    net = made(Pooled, classes=3, normalise=normalise)
    report = audit(auditor.wrap_series(net, **SCALED), checks="permutation")
    logits, weights = net(inputs(RECORDS[1]))
    assert rows(report.examples, row=2)[0]["probability"] == pytest.approx(logits.softmax(-1).max().item(), abs=1e-5)
    assert scores(report, "attention", 2) == pytest.approx(at_cells(report, 2, weights.T.expand(-1, 3)), abs=1e-5)
    assert summary_row(report, "attention", "uniform_tvd")["value"] > 0


def test_a_module_that_squeezes_runs_every_method_and_check():
    net = made(Squeezing)
    report = auditor.audit(auditor.wrap_series(net, **SCALED), RECORDS[:2])
    net(inputs(RECORDS[0]).expand(2, -1, -1))
    expected = at_cells(report, 1, net.kept.detach()[:, :1].expand(-1, 3))
    assert scores(report, "attention", 1) == pytest.approx(expected, abs=1e-5)
    assert len(scores(report, "adversarial", 1)) == len(expected)


@torch.no_grad()
def test_variables_go_by_name_and_a_hidden_value_is_missing_in_the_mask_too():
    net, order = made(Pooled, 6), [2, 0, 1]
    named = {
        name: dict(zip(np.array(VARIABLES)[order], values[order], strict=True))
        for name, values in SCALED.items()
        if name != "variables"
    }
    model = auditor.wrap_series(net, call=lambda net, x, mask: net(torch.cat([x, mask], -1)), missing=-1, **named)
    report = audit(model, long_form(stays(4, steps=(5, 8))), methods="loo", label_field="none")

    def log_odds(x):
        x = x[..., order]
        return net(torch.cat([x.nan_to_num(-1), ~x.isnan()], -1))[0].diff().item()

    whole, expected = inputs(RECORDS[0], np.nan), []
    for cell in rows(report.attributions, row=1, method="loo"):
        without = whole.clone()
        without[0, cell["start"], cell["segment"]] = torch.nan
        expected.append((log_odds(whole) - log_odds(without)) * np.sign(log_odds(whole)))
    assert scores(report, "loo", 1) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("pad_left", [False, True])
def test_a_plain_network_of_fixed_length_has_gradients_and_no_attention(pad_left):
    net = made(lambda: nn.Sequential(nn.Flatten(), nn.Linear(30, 8), nn.Tanh(), nn.Linear(8, 2)))
    with pytest.raises(auditor.AuditError, match="pad_to"):
        audit(auditor.wrap_series(net, **SCALED))
    report = audit(auditor.wrap_series(net, pad_to=10, pad_left=pad_left, **SCALED), methods="gradient")
    x = inputs(RECORDS[0]).requires_grad_()
    room = 10 - x.shape[1]
    net(nn.functional.pad(x, (0, 0, room, 0) if pad_left else (0, 0, 0, room))).diff().abs().backward()
    assert scores(report, "gradient", 1) == pytest.approx(
        at_cells(report, 1, (x.grad * x)[0].detach(), "gradient"), abs=1e-5
    )
    assert "attention" in skipped_methods(report)


def test_weights_that_are_only_shown_are_not_edited_if_their_scores_are_used():
    def call(net, x):
        states = net.gru(x.transpose(0, 1))[0]
        scores = net.score(states)
        return net.out((scores.exp() * states).sum(0) / scores.exp().sum(0)), scores.softmax(0)

    report = audit(auditor.wrap_series(made(Pooled), call=call, **SCALED), checks="permutation")
    assert "by another way" in summary_row(report, "attention", "moved")["reason"]


class Attending(nn.Module):
    """It returns the mean of its heads, which nothing goes on to use."""

    def __init__(self, to_itself):
        super().__init__()
        self.embed, self.out, self.to_itself = nn.Linear(3, 8), nn.Linear(8, 2), to_itself
        self.query, self.attend = nn.Parameter(torch.randn(1, 8)), nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, x):
        steps = self.embed(x)
        pooled, weights = self.attend(steps if self.to_itself else self.query.expand(len(x), 1, 8), steps, steps)
        return self.out(pooled.mean(1)), weights.mean(1)


@torch.no_grad()
@pytest.mark.parametrize("to_itself", [False, True])
def test_a_summary_of_weights_is_never_taken_for_unused_attention(to_itself):
    net = made(Attending, to_itself)
    report = audit(auditor.wrap_series(net, **SCALED), checks="permutation")
    expected = at_cells(report, 1, net(inputs(RECORDS[0]))[1].T.expand(-1, 3))
    assert scores(report, "attention", 1) == pytest.approx(expected, abs=1e-5)
    if to_itself:
        assert "by another way" in summary_row(report, "attention", "moved")["reason"]
    else:
        assert summary_row(report, "attention", "uniform_tvd")["value"] > 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"mean": None, "std": None}, "far from the values of 'pulse'"),
        ({"mean": [1, 2]}, "one for each of the 3 variables"),
        ({"std": [1, 0, 1]}, "above 0"),
        ({"variables": ["a", "b"]}, "has 3 variables, and the model has 2"),
        ({"call": lambda net, x: net(x + torch.rand_like(x))}, "different outputs"),
        ({"call": lambda net, x: net.gru(x)[0]}, "depends on the number of steps"),
        ({"call": lambda net, x, deltas: net(x)}, "needs `deltas`"),
        ({"missing": np.nan}, "not finite"),
        ({"attention": "out"}, "no weight for each step"),
    ],
)
def test_bad_wrappings_are_refused_by_their_cause(options, words):
    with pytest.raises(auditor.AuditError, match=words):
        audit(auditor.wrap_series(made(Pooled), **SCALED | options), stays(8))


def test_bare_weights_print_a_loader_that_works(tmp_path):
    torch.save(made(Retain).state_dict(), weights := tmp_path / "retain.pt")
    data = write_jsonl(tmp_path / "stays.jsonl", RECORDS)
    assert_refused(refusal := cli("check", weights, data), "wrap_series")
    code = refusal.err[refusal.err.index("import torch") :].replace("MyModel(...)", "MyModel()")
    (tmp_path / "loader.py").write_text(code)
    (tmp_path / "my_code.py").write_text("from test_own_series import MEAN, STD, VARIABLES, Retain as MyModel")
    options = ("--loader", f"{tmp_path}/loader.py:load", "--methods", "attention", "--out", tmp_path / "audit")
    assert "each cell's term" in cli("check", weights, data, *options, "--details").out
