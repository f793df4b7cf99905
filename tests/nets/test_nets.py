"""Each built-in model against its equations, written out one word at a time in NumPy."""

from itertools import product

import numpy as np
import pytest
import torch
from scipy.special import expit, softmax
from support import rows, scores

import auditor
from auditor._nets.checkpoint import Checkpoint
from auditor._nets.encoders import ENCODERS
from auditor._nets.pooled import ATTENTIONS, PAD, PooledClassifier, PooledSettings

WORDS = ["<pad>", "<unk>", *"abcdefghijklmnopqr"]
every_model = pytest.mark.parametrize(
    ("architecture", "attention", "pairs"), list(product(ENCODERS, ATTENTIONS, (False, True)))
)


def built(architecture, attention, pairs):
    """With large weights, so that no term of an equation is too small to be missed."""
    settings = PooledSettings(5, 6, attention, pairs)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        net = PooledClassifier(architecture, len(WORDS), 3, settings)
        for parameter in net.parameters():
            parameter.normal_(0, 0.7)
        net.embedding.weight[PAD] = 0
    return Checkpoint(architecture, settings, WORDS, ["x", "y", "z"], 64, net.eval())


def lstm(w, name, inputs):
    hidden = cell = np.zeros(w[f"{name}.weight_hh_l0"].shape[1])
    states = []
    for x in inputs:
        total = w[f"{name}.weight_ih_l0"] @ x + w[f"{name}.weight_hh_l0"] @ hidden
        enter, forget, new, out = np.split(total + w[f"{name}.bias_ih_l0"] + w[f"{name}.bias_hh_l0"], 4)
        cell = expit(forget) * cell + expit(enter) * np.tanh(new)
        hidden = expit(out) * np.tanh(cell)
        states.append(hidden)
    return np.array(states)


def states_and_summary(w, name, architecture, embedded):
    if architecture == "bilstm":
        right, left = lstm(w, f"{name}.rightward", embedded), lstm(w, f"{name}.leftward", embedded[::-1])
        return np.hstack([right, left[::-1]]), np.hstack([right[-1], left[-1]])
    if architecture == "average":
        states = np.tanh(embedded @ w[f"{name}.linear.weight"].T + w[f"{name}.linear.bias"])
        return states, states.mean(0)
    columns = []
    for number, width in enumerate((1, 3, 5, 7)):
        padded = np.pad(embedded, ((width // 2, width // 2), (0, 0)))
        weight, bias = w[f"{name}.filters.{number}.weight"], w[f"{name}.filters.{number}.bias"]
        columns.append([(weight * padded[at : at + width].T).sum((1, 2)) + bias for at in range(len(embedded))])
    states = np.maximum(np.hstack(columns), 0)
    return states, states.max(0)


def by_the_equations(checkpoint, ids, pair_ids):
    """The logits and the attention."""
    w = {name: tensor.double().numpy() for name, tensor in checkpoint.net.state_dict().items()}
    table, settings = w["embedding.weight"], checkpoint.settings
    h, _ = states_and_summary(w, "encoder", checkpoint.architecture, table[ids])
    q = states_and_summary(w, "pair_encoder", checkpoint.architecture, table[pair_ids])[1] if settings.pairs else None
    if settings.attention == "additive":
        inner = h @ w["attention.project.weight"].T + w["attention.project.bias"]
        inner += w["attention.project_query.weight"] @ q if settings.pairs else 0
        weights = softmax(np.tanh(inner) @ w["attention.score.weight"][0])
    elif settings.attention == "dot":
        weights = softmax(h @ (q if settings.pairs else w["attention.query"]) / np.sqrt(h.shape[1]))
    else:
        weights = np.full(len(h), 1 / len(h))
    read = weights @ h
    if settings.pairs:
        a, b = np.hsplit(w["combine.weight"], 2)
        read = np.tanh(a @ read + b @ q + w["combine.bias"])
    return w["output.weight"] @ read + w["output.bias"], weights


def texts(lengths, seed):
    rng = np.random.default_rng(seed)
    return [rng.integers(2, len(WORDS), length) for length in lengths]


def padded(rows_of_ids):
    ids = torch.nn.utils.rnn.pad_sequence([torch.from_numpy(row) for row in rows_of_ids], batch_first=True)
    return ids, ids != PAD


@every_model
@torch.no_grad()
def test_alone_or_padded_a_row_follows_the_equations(architecture, attention, pairs):
    checkpoint = built(architecture, attention, pairs)
    firsts, seconds = texts((9, 1, 4, 9), 0), texts((2, 8, 1, 9), 1)
    together = checkpoint.net(*padded(firsts), *(padded(seconds) if pairs else ()))
    for first, second, in_batch in zip(firsts, seconds, together, strict=True):
        alone = checkpoint.net(torch.tensor(first)[None], pair_ids=torch.tensor(second)[None] if pairs else None)[0]
        expected, _ = by_the_equations(checkpoint, first, second)
        np.testing.assert_allclose(alone, expected, atol=2e-5)
        np.testing.assert_allclose(in_batch, expected, atol=2e-5)


@every_model
@pytest.mark.one_in(3)
def test_an_audit_reads_the_weights_over_the_first_text(architecture, attention, pairs, tmp_path):
    checkpoint = built(architecture, attention, pairs)
    checkpoint.save(tmp_path / "model.pt")
    # Second texts as long as the first, as long as the inputs tried at load, and equal to the first.
    firsts, seconds = texts((6, 13, 11, 5), 2), texts((6, 11, 13, 5), 3)
    seconds[3] = firsts[3]
    records = [
        {"text": " ".join(WORDS[at] for at in first)}
        | ({"pair": " ".join(WORDS[at] for at in second)} if pairs else {})
        for first, second in zip(firsts, seconds, strict=True)
    ]
    options = {"methods": ["attention", "gradient", "loo"], "checks": ["permutation"]}
    report = auditor.audit(tmp_path / "model.pt", records, pair_field="pair" if pairs else None, **options)

    for row, (first, second) in enumerate(zip(firsts, seconds, strict=True), 1):
        logits, weights = by_the_equations(checkpoint, first, second)
        target = logits.argmax()
        without = [by_the_equations(checkpoint, np.delete(first, at), second)[0] for at in range(len(first))]
        odds = [np.log(p[target] / (1 - p[target])) for p in softmax([logits, *without], axis=1)]
        np.testing.assert_allclose(scores(report, "attention", row), weights, atol=1e-5)
        np.testing.assert_allclose(scores(report, "loo", row), odds[0] - np.array(odds[1:]), atol=1e-4)
        assert len(scores(report, "gradient", row)) == len(first)
    shuffled = [row["value"] for row in rows(report.measurements, check="permutation", measure="tvd")]
    assert len(shuffled) == 4
    assert (max(shuffled) < 1e-6) == (attention == "uniform")


def test_the_default_sizes():
    widths = {name: PooledClassifier(name, 2000, 2, PooledSettings()) for name in ENCODERS}
    assert {name: net.encoder.width for name, net in widths.items()} == {"bilstm": 256, "cnn": 128, "average": 128}
    table = widths["cnn"].embedding.weight.detach()
    assert table.shape[1] == 300 and not table[PAD].any()
    assert table.std().item() == pytest.approx(0.25, abs=0.005)
