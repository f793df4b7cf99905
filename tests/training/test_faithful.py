"""`auditor train --faithful`, and the same loss in a user's own loop."""

import pytest
import shapes
import tiny
import torch
import user_models as um
from support import assert_refused, cli, sample_records, write_jsonl
from torch import nn

import auditor
from auditor._nets.pooled import PooledClassifier, PooledSettings
from auditor._training.faithful import logits_and_penalty

TEXTS = [record["text"] for record in sample_records(6)]


class Unmixed(nn.Module):
    """Each state is its own word's, so taking a word's weight away is deleting it."""

    def __init__(self, outputs=2, freeze=False):
        super().__init__()
        self.emb = nn.Embedding(len(um.WORDS), 8, padding_idx=0)
        self.att, self.fc, self.freeze = nn.Linear(8, 1), nn.Linear(8, outputs), freeze

    def states(self, ids):
        with torch.set_grad_enabled(torch.is_grad_enabled() and not self.freeze):
            return self.emb(ids)

    def forward(self, ids, attention_mask):
        states = self.states(ids)
        weights = self.att(states).masked_fill(attention_mask[..., None] == 0, -torch.inf).softmax(1)
        return self.fc((weights * states).sum(1))


class Leaky(Unmixed):
    """Every state holds the sum of all the words."""

    def states(self, ids):
        own = super().states(ids)
        return own + own.sum(1, keepdim=True)


def wrapped(net, **options):
    return auditor.wrap(net, str.split, um.WORDS, **options)


def gaps_on_two_words(whole_with_one_weighed, one_alone):
    """All that a text of two words can give: both are kept, or one of them."""
    gaps = [whole_with_one_weighed(at) - one_alone(at) for at in (0, 1)]
    return sorted([0, *((gap[1] - gap[0]).item() ** 2 / 2 for gap in gaps)])


def distinct(losses):
    return sorted({round(loss.item(), 6) for loss in losses})


def test_the_loss_is_half_the_squared_gap_in_log_odds():
    torch.manual_seed(0)
    net, words = Leaky(), TEXTS[0].split()[:2]
    ids, model = torch.tensor([[um.WORDS[word] for word in words]]), wrapped(net)
    expected = gaps_on_two_words(lambda at: net.fc(net.states(ids)[0, at]), lambda at: net.fc(2 * net.emb(ids[0, at])))
    found = distinct(auditor.faithfulness_loss(model, [" ".join(words)]) for _ in range(30))
    assert found == pytest.approx(expected, abs=1e-5)


def test_the_built_in_loss_is_the_same():
    torch.manual_seed(0)
    net, ids = PooledClassifier("bilstm", 9, 2, PooledSettings(6, 5)), torch.tensor([[3, 7, 0]])
    net.output.weight.detach().mul_(100)
    states = net.encoder(net.embedding(ids[:, :2]), None)[0]
    expected = gaps_on_two_words(lambda at: net.output(states[at]), lambda at: net(ids[:, at : at + 1])[0])
    results = [logits_and_penalty(net, ids, ids != 0) for _ in range(30)]
    assert distinct(penalty for _, penalty in results) == pytest.approx(expected, abs=1e-4)
    assert torch.allclose(results[0][0], net(ids[:, :2]), atol=1e-5)


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_model_that_mixes_no_words_has_nothing_to_lose(outputs):
    assert auditor.faithfulness_loss(wrapped(Unmixed(outputs)), [*TEXTS, ""]) < 1e-9


def test_the_module_keeps_its_mode_and_its_frozen_parts():
    net = Leaky(freeze=True).train()
    auditor.faithfulness_loss(wrapped(net), TEXTS).backward()
    assert net.training and net.emb.weight.grad is None
    assert net.att.weight.grad.any() and net.fc.weight.grad.any()


def with_question():
    def call(net, ids, pair_ids, age):
        return net(ids, (ids != 0).sum(1), pair_ids) + age[:, None]

    records = [{"text": text, "text_pair": text[: at * 9 + 3], "age": at} for at, text in enumerate(TEXTS)]
    return wrapped(um.WithQuestion(), call=call, columns=["age"]), records


def hierarchical():
    model = auditor.wrap(um.Sentences(), str.split, um.WORDS, call=lambda net, ids: net(shapes.chunks(ids)))
    return model, TEXTS


@pytest.mark.parametrize(
    "case",
    [
        lambda: (wrapped(um.PackedAndRenormalised()), TEXTS),
        lambda: (wrapped(um.OneAtATime()), TEXTS),
        lambda: (wrapped(Leaky(), pad_to=40, pad_left=True), TEXTS),
        with_question,
        hierarchical,
    ],
    ids=["packed", "one at a time", "padded", "pair and column", "hierarchical"],
)
def test_descending_the_loss_lowers_it(case):
    torch.manual_seed(0)
    model, texts = case()

    def loss():
        torch.manual_seed(1)
        return auditor.faithfulness_loss(model, texts)

    loss()
    optimiser, before = torch.optim.Adam(model.module.parameters(), 1e-4), loss()
    before.backward()
    optimiser.step()
    assert 0 < loss() < before


@pytest.mark.parametrize(
    ("model", "texts", "words"),
    [
        (lambda: Leaky(), TEXTS, "what auditor.wrap returns"),
        (lambda: wrapped(Leaky()), torch.ones(2, 3), "not their ids"),
        (lambda: wrapped(Leaky()), [TEXTS[0], ("a", "b")], "input 2"),
        (lambda: wrapped(Leaky().bfloat16()), TEXTS, "autocast"),
        (lambda: auditor.wrap(tiny.model(), tiny.tokenizer()), TEXTS, "self-attention.*auditor fit"),
    ],
)
def test_what_it_cannot_train_is_refused(model, texts, words):
    with pytest.raises(auditor.AuditError, match=words):
        auditor.faithfulness_loss(model(), texts)


def test_the_option_is_refused_where_there_is_no_attention_to_train(tmp_path):
    data = write_jsonl(tmp_path / "data.jsonl", sample_records(8))
    train = ("train", data, "--faithful", "-o", tmp_path / "model.pt", "--arch")
    assert_refused(cli(*train, "gru"), "--faithful does not apply to gru")
    assert_refused(cli(*train, "cnn", "--attention", "uniform"), "uniform attention learns nothing")
