"""Each method against an independent answer, on a BiLSTM and on transformers."""

from itertools import combinations
from math import comb

import numpy as np
import pytest
import tiny
import torch
from captum.attr import LayerIntegratedGradients
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kendalltau
from support import SAMPLE_MODEL, rows, scores

import auditor
from auditor._nets.checkpoint import restore
from auditor._stats.shapley import draw_subsets, shapley_values

TEXT = "The soup was surprisingly bland, but our server was wonderful"
SHORT = "the waiter was surprisingly rude"


class Plain:
    """The unmodified model, called on lists of words with no help from the auditor."""

    def __init__(self, family, folder):
        self.family = family
        if family == "bilstm":
            checkpoint = restore(torch.load(SAMPLE_MODEL, weights_only=True), "sample")
            self.source, self.net, self.words = SAMPLE_MODEL, checkpoint.net.eval(), checkpoint.vocabulary
            self.table, self.mask_id = self.net.embedding, 0
        else:
            self.source, self.net = folder, tiny.saved(folder, family)
            self.table, self.mask_id = self.net.get_input_embeddings(), tiny.tokenizer(family).mask_token_id

    def audit(self, text, **options):
        options["require"] = options["methods"]  # or attention would be audited too
        report = auditor.audit(self.source, [{"text": text}], **options)
        self.units = [entry["text"] for entry in rows(report.attributions, method="random")]
        self.target = ["negative", "positive"].index(report.examples["prediction"][0].as_py())
        return report

    def ids(self, words):
        if self.family == "bilstm":
            return torch.tensor([[self.words.index(word.lower()) for word in words] or [0]])
        return tiny.tokenizer(self.family)(" ".join(words), return_tensors="pt").input_ids

    def owners(self):
        if self.family == "bilstm":
            return np.arange(len(self.units))
        sizes = [len(tiny.tokenizer(self.family).tokenize(word)) for word in self.units]
        return np.array([-1, *np.repeat(np.arange(len(sizes)), sizes), -1])

    def by_word(self, per_token):
        return np.array([per_token[self.owners() == word].sum().item() for word in range(len(self.units))])

    def log_odds(self, ids):
        output = self.net(ids)
        logits = getattr(output, "logits", output).double()
        return logits[:, self.target] - logits[:, 1 - self.target]

    @torch.no_grad()
    def value(self, kept, hide="delete"):
        if hide == "delete":
            return self.log_odds(self.ids([self.units[word] for word in kept])).item()
        return self.log_odds(self.masked(kept)).item()

    def masked(self, kept):
        stays = torch.from_numpy(np.isin(self.owners(), [-1, *kept]))
        return torch.where(stays, self.ids(self.units), self.mask_id)

    def slopes(self, of):
        seen = []
        with self.table.register_forward_hook(lambda _, __, embedded: seen.append(embedded)):
            target = of(self.log_odds(self.ids(self.units)))
        return torch.autograd.grad(target, seen[0])[0][0], seen[0][0].detach()


@pytest.fixture(scope="module", params=["bilstm", "bert", "roberta"])
def plain(request, tmp_path_factory):
    return Plain(request.param, tmp_path_factory.mktemp(request.param))


@pytest.mark.parametrize("hide", ["delete", "mask"])
def test_leave_one_out_equals_a_plain_loop(plain, hide):
    report = plain.audit(TEXT, methods=["loo"], checks=["erasure"], hide=hide)
    everyone = range(len(plain.units))
    expected = [plain.value(everyone) - plain.value([w for w in everyone if w != out], hide) for out in everyone]
    np.testing.assert_allclose(scores(report, "loo", 1), expected, atol=1e-4)


def brute_force_shapley(players, value):
    values = {kept: value(kept) for size in range(players + 1) for kept in combinations(range(players), size)}
    return [
        sum(
            (values[tuple(sorted((*kept, player)))] - values[kept]) / (players * comb(players - 1, len(kept)))
            for kept in values
            if player not in kept
        )
        for player in range(players)
    ]


@pytest.mark.parametrize("hide", ["delete", "mask"])
def test_shap_is_exact_when_the_budget_covers_every_subset(plain, hide):
    report = plain.audit(SHORT, methods=["shap"], checks=["erasure"], hide=hide)
    expected = brute_force_shapley(len(plain.units), lambda kept: plain.value(kept, hide))
    np.testing.assert_allclose(scores(report, "shap", 1), expected, atol=1e-4)


def test_sampled_shap_is_near_brute_force_and_sums_exactly():
    plain = Plain("bilstm", None)
    estimate = scores(plain.audit(TEXT, methods=["shap"], checks=["erasure"]), "shap", 1)
    exact = np.array(brute_force_shapley(len(plain.units), plain.value))
    assert estimate.sum() == pytest.approx(exact.sum(), abs=1e-4)
    assert ((estimate - exact) ** 2).sum() / (exact**2).sum() < 0.15


@given(st.integers(2, 64), st.integers(0, 1000))
def test_shap_draws_distinct_pairs_and_recovers_any_game_of_pairwise_interactions(players, seed):
    rng = np.random.default_rng(seed)
    subsets = draw_subsets(players, 3 * players, rng)
    assert len({tuple(row) for row in (*subsets, *~subsets)}) == min(6 * players, 2**players - 2)
    game = np.triu(rng.normal(size=(players, players)))
    inside, outside = (np.einsum("ri,ij,rj->r", each * 1.0, game, each * 1.0) for each in (subsets, ~subsets))
    np.testing.assert_allclose(
        shapley_values(subsets, inside, outside, game.sum()), (game + game.T).sum(0) / 2, atol=1e-6
    )


@given(st.integers(2, 7), st.integers(0, 1000))
def test_shapley_values_are_exact_for_any_game_that_is_known_whole(players, seed):
    rng = np.random.default_rng(seed)
    table, bits = np.append(0, rng.normal(size=2**players - 1)), 1 << np.arange(players)
    subsets = draw_subsets(players, 2**players, rng)
    found = shapley_values(subsets, table[subsets @ bits], table[~subsets @ bits], table[-1])
    np.testing.assert_allclose(
        found, brute_force_shapley(players, lambda kept: table[bits[list(kept)].sum()]), atol=1e-8
    )


def test_gradients_equal_autograd(plain):
    report = plain.audit(TEXT, methods=["gradient", "gradient-norm"], checks=["erasure"])
    slopes, embedded = plain.slopes(lambda target: target)
    np.testing.assert_allclose(scores(report, "gradient", 1), plain.by_word((slopes * embedded).sum(-1)), atol=1e-4)
    np.testing.assert_allclose(scores(report, "gradient-norm", 1), plain.by_word(slopes.norm(dim=-1)), rtol=1e-3)


def test_integrated_gradients_are_complete_and_near_a_converged_integral(plain):
    found = scores(plain.audit(TEXT, methods=["integrated-gradients"], checks=["erasure"]), "integrated-gradients", 1)
    change = plain.value(range(len(plain.units))) - plain.value([], "mask")
    assert found.sum() == pytest.approx(change, rel=0.05)
    converged = LayerIntegratedGradients(plain.log_odds, plain.table).attribute(
        plain.ids(plain.units), plain.masked([]), n_steps=400
    )
    expected = plain.by_word(converged[0].sum(-1))
    assert np.linalg.norm(found - expected) < 0.1 * np.linalg.norm(expected)


class DetachedSoftmax(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        return result.detach() if func.__name__ == "softmax" else result


def test_agreement_equals_scipy(plain):
    report = plain.audit(TEXT, methods=["attention"], checks=["agreement"])
    everyone = range(len(plain.units))
    without = torch.tensor([plain.value([w for w in everyone if w != out]) for out in everyone], dtype=torch.double)
    tvd = (without.sigmoid() - torch.tensor(plain.value(everyone), dtype=torch.double).sigmoid()).abs()
    with DetachedSoftmax():
        slopes, embedded = plain.slopes(torch.sigmoid)
    gradient = np.abs(plain.by_word((slopes * embedded).sum(-1)))
    attention = scores(report, "attention", 1)
    measured = {row["measure"]: row["value"] for row in rows(report.measurements, check="agreement")}
    assert measured["tau_loo"] == pytest.approx(kendalltau(attention, tvd).statistic)
    assert measured["tau_gradient"] == pytest.approx(kendalltau(attention, gradient).statistic)
    assert measured["tau_gradient_loo"] == pytest.approx(kendalltau(gradient, tvd).statistic)


@pytest.mark.parametrize("method", ["loo", "shap"])
@pytest.mark.parametrize("place", [0, 333, 599])
def test_a_long_text_is_searched_down_to_the_word_that_matters(method, place):
    words = [("." if number % 17 == 16 else "so") for number in range(600)]
    words[place] = "good"
    model = auditor.wrap_predict(
        lambda texts: np.array([[0.0, 4.0 * ("good" in text) - 1] for text in texts]), ["no", "yes"], output="logits"
    )
    report = auditor.audit(model, [" ".join(words), "so so"], require=method, methods=method, checks="erasure")
    np.testing.assert_allclose(scores(report, method, 1), 4 * (np.arange(600) == place), atol=1e-6)


def test_long_texts_are_scored_in_groups_and_the_report_says_so():
    plain = Plain("bilstm", None)
    report = plain.audit(" ".join([SHORT] * 26), methods=["shap"], checks=["erasure"])
    found = scores(report, "shap", 1)
    assert len(found) == 130 and 40 < len(set(found)) <= 64
    assert found.sum() == pytest.approx(plain.value(range(130)) - plain.value([]), abs=1e-3)
    assert any("groups" in note for note in report.run["notes"])
