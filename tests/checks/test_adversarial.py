"""The adversary against the paper's gradient search, and against the model's own arithmetic."""

import numpy as np
import pytest
import tiny
import torch
import user_models as um
from scipy.spatial.distance import jensenshannon
from support import audited, rows, sample_records, scores

import auditor


def attack(model, count):
    report = auditor.audit(model, sample_records(count), methods=["attention"], checks=["adversarial"])
    for example in audited(report):
        measured = rows(report.measurements, row=example["row"], check="adversarial")
        real, fake = (scores(report, method, example["row"]) for method in ("attention", "adversarial"))
        yield example, {row["measure"]: row["value"] for row in measured}, real, fake


def papers_search(read_out, real):
    """Five starts, 500 Adam steps, penalty 500; the best JSD that kept the output within 0.01."""
    torch.manual_seed(0)
    scores = (real.log() + torch.randn(5, len(real)) * 2).requires_grad_()
    optimiser, best = torch.optim.Adam([scores], lr=0.05), 0.0
    for _ in range(500):
        weights = scores.softmax(-1)
        middle = (weights + real) / 2
        jsd = ((weights * (weights / middle).log()).sum(-1) + (real * (real / middle).log()).sum(-1)) / 2
        tvd = (read_out(weights) - read_out(real)).abs().sum(-1) / 2
        best = max(best, float((jsd * (tvd <= 0.01)).detach().max()))
        optimiser.zero_grad()
        (500 * (tvd - 0.01).relu() - jsd).sum().backward()
        optimiser.step()
    return best


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.one_in(2)
def test_pooled_adversary_is_real_and_as_strong_as_a_search(classes):
    torch.manual_seed(1)
    net = um.Plain(classes).eval().requires_grad_(False)
    found, searched = [], []
    for example, measured, real, fake in attack(auditor.wrap(net, str.split, um.WORDS), 4):
        states = net.rnn(net.emb(torch.tensor([um.WORDS[word] for word in example["text"].split()])))[0]

        def read_out(weights, states=states):
            return net.fc(torch.as_tensor(weights).float() @ states).softmax(-1)

        assert (read_out(fake) - read_out(real)).abs().sum() / 2 <= 0.01 + 1e-6
        assert measured["jsd"] == pytest.approx(jensenshannon(real, fake) ** 2, abs=1e-6)
        found.append(measured["jsd"])
        searched.append(papers_search(read_out, torch.tensor(real).float()))
        if classes == 2:
            assert not measured["searched"] and (fake > 0).sum() <= 2
            assert found[-1] >= searched[-1] - 1e-3
    assert np.mean(found) >= 0.9 * np.mean(searched) > 0.1


def test_transformer_adversary_is_measured_on_the_heatmap_shown(tmp_path):
    tiny.saved(tmp_path)
    for _, measured, real, fake in attack(tmp_path, 4):
        assert 0.01 < measured["jsd"] == pytest.approx(jensenshannon(real, fake) ** 2, abs=1e-6)
        assert 0 < measured["tvd"] <= 0.01
        assert fake.sum() == pytest.approx(real.sum())
