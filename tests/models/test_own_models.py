"""Unedited modules through `auditor.wrap`, held to their own weights and outputs."""

import copy
from functools import cache

import numpy as np
import pytest
import tiny
import torch
import user_models as um
from support import audited, sample_records, scores, skipped_methods, summary_row
from torch import nn

import auditor

RECORDS = sample_records(3)
QUICK = {"methods": "attention,loo", "checks": "erasure"}
LENGTHS = {"call": lambda net, ids: net(ids, torch.full((len(ids),), ids.shape[1]))}
STYLES = {
    um.Plain: {},
    um.ExpAndDivide: {},
    um.DividesInPlace: {},
    um.TimeMajor: {"call": lambda net, ids: net(ids.T)},
    um.PackedAndRenormalised: LENGTHS,
    um.SortsItsBatch: LENGTHS,
    um.MultiheadPooling: {},
    um.EncoderLayers: {},
    um.OneLogit: {},
    um.OneProbability: {},
    um.Probabilities: {},
    um.LogProbabilities: {},
    um.DropoutLeftOn: {},
    um.FixedBatch: {},
    um.OneAtATime: {},
    um.SqueezesItsBatch: {},
    um.MasksPadding: {},
    um.SeveralHops: {},
    um.TwoEmbeddings: {},
}


def built(style, *arguments, **options):
    torch.manual_seed(0)
    return style(*arguments, **options)


def audit(net, records=RECORDS, wrapping=None, **options):
    return auditor.audit(auditor.wrap(net, str.split, um.WORDS, **(wrapping or {})), records, **options)


@cache
def fully_audited(style):
    net = built(style).eval()
    return net, audit(net, wrapping=STYLES[style])


def ids_of(text):
    return torch.tensor([[um.WORDS.get(word, 1) for word in text.split()]])


@torch.no_grad()
def own_log_odds(net, ids):
    """Of the second class, from the module's own output."""
    call = STYLES[type(net)].get("call", lambda net, ids: getattr(net, "reference", net)(ids))
    output = call(net, ids)
    output = output["logits"] if isinstance(output, dict) else output[0] if isinstance(output, tuple) else output
    output = output.flatten().double()
    if isinstance(net, um.OneProbability):
        return output.logit().item()
    output = output.log() if isinstance(net, um.Probabilities) else output
    return (output[0] if len(output) == 1 else output[1] - output[0]).item()


@pytest.mark.parametrize("style", STYLES, ids=lambda style: style.__name__)
@pytest.mark.one_in(4)
def test_reports_the_modules_own_attention_and_predictions(style):
    net, report = fully_audited(style)
    for example in audited(report):
        ids = ids_of(example["text"])
        whole = own_log_odds(net, ids)
        own = net.own_weights(ids) if hasattr(net, "own_weights") else net.seen
        np.testing.assert_allclose(scores(report, "attention", example["row"]), own.detach(), atol=1e-6)
        assert example["prediction"] == str(int(whole > 0))
        without = [own_log_odds(net, torch.cat([ids[:, :k], ids[:, k + 1 :]], 1)) for k in range(ids.shape[1])]
        expected = (whole - np.array(without)) * np.sign(whole)
        np.testing.assert_allclose(scores(report, "loo", example["row"]), expected, atol=1e-4)
    assert summary_row(report, "attention", "tvd")["value"] > 1e-4
    assert summary_row(report, "integrated-gradients", "missed")["value"] == 0
    assert skipped_methods(report) <= {"rollout", "attention-gradient"}  # both need self-attention layers


@pytest.mark.parametrize("style", [um.SortsItsBatch, um.FixedBatch, um.OneAtATime, um.Probabilities])
@pytest.mark.one_in(2)
def test_the_same_network_written_another_way_measures_the_same(style):
    (_, plain), (_, other) = fully_audited(um.Plain), fully_audited(style)
    np.testing.assert_allclose(*(np.array(r.measurements["value"]) for r in (plain, other)), atol=1e-3)


def test_a_model_of_two_texts_explains_the_first():
    net = built(um.WithQuestion).eval()
    records = [{"context": record["text"], "question": "was the soup good"} for record in RECORDS]

    def call(net, ids, pair_ids):
        return net(ids, torch.full((len(ids),), ids.shape[1]), pair_ids)

    report = audit(net, records, {"call": call, "labels": ["a", "b", "c"]})
    for example in audited(report):
        logits = call(net, ids_of(example["text"]), ids_of(example["pair"]))
        assert example["prediction"] == "abc"[logits.argmax()]
        np.testing.assert_allclose(scores(report, "attention", example["row"]), net.seen.detach(), atol=1e-6)
    assert summary_row(report, "attention", "searched")["n"] == 3


@pytest.mark.parametrize("pooling", ["first", "mean"])
def test_bert_inside_the_users_class(pooling):
    net = built(um.BertClassifier, pooling).eval()
    report = auditor.audit(auditor.wrap(net, tiny.tokenizer()), RECORDS, methods="attention,rollout", checks="erasure")
    assert net.bert.config._attn_implementation == "sdpa"
    net.bert.set_attn_implementation("eager")
    for example in audited(report):
        encoded = tiny.tokenizer()(example["text"], return_tensors="pt")
        layers = net.bert(**encoded, output_attentions=True).attentions
        flow = torch.eye(encoded.input_ids.shape[1])
        for layer in layers:
            flow = (layer[0].mean(0) + torch.eye(len(flow))) / 2 @ flow
        for method, matrix in (("attention", layers[-1][0].mean(0)), ("rollout", flow)):
            per_token = (matrix[0] if pooling == "first" else matrix.mean(0)).detach()
            expected = tiny.per_word(report, example["row"], example["text"], per_token)
            np.testing.assert_allclose(scores(report, method, example["row"]), expected, atol=1e-5)


def test_a_frozen_encoder_still_gives_gradients():
    models = [auditor.wrap(built(um.BertClassifier, "first", frozen), tiny.tokenizer()) for frozen in (False, True)]
    reports = [auditor.audit(model, RECORDS[:1], methods="gradient", checks="erasure") for model in models]
    assert np.abs(scores(reports[0], "gradient", 1)).max() > 0
    np.testing.assert_allclose(*(scores(report, "gradient", 1) for report in reports), atol=1e-6)


def test_the_module_is_left_as_it_was():
    net = built(um.Plain).train()
    net.rnn.eval()
    net.att.weight.requires_grad_(False)
    before = copy.deepcopy(net.state_dict())
    audit(net)
    assert net.training and not net.rnn.training
    assert [name for name, weight in net.named_parameters() if not weight.requires_grad] == ["att.weight"]
    assert all(torch.equal(tensor, before[name]) for name, tensor in net.state_dict().items())
    assert all(weight.grad is None for weight in net.parameters())
    for part in net.modules():
        assert not part._forward_hooks and not part._forward_pre_hooks and "forward" not in vars(part)


def test_half_precision_is_audited_in_float32_on_a_copy():
    net = built(um.Plain).bfloat16()
    report = audit(net)
    assert net.fc.weight.dtype == torch.bfloat16
    np.testing.assert_allclose(scores(report, "loo", 1), scores(audit(net.float(), **QUICK), "loo", 1), atol=1e-6)


class NoAttention(um.Base):
    def forward(self, ids):
        return self.fc(self.rnn(self.emb(ids))[0].max(1).values)


class WrongAxis(um.Base):
    def forward(self, ids):
        h = self.rnn(self.emb(ids))[0]
        return self.fc((self.att(h).softmax(-1) * h).sum(1))


@pytest.mark.parametrize(("style", "reason"), [(NoAttention, "no weights"), (WrongAxis, "wrong axis")])
def test_without_attention_the_other_methods_still_run(style, reason):
    report = audit(built(style))
    assert report.exit_code == 3
    assert reason in summary_row(report, "attention", "win_hiding")["reason"]
    assert summary_row(report, "shap", "gain")["n"] == 3


class Decorative(um.Base):
    def forward(self, ids):
        h = self.rnn(self.emb(ids))[0]
        return self.fc(h.max(1).values), self.att(h).softmax(1)


def test_attention_that_nothing_uses_fails():
    report = audit(built(Decorative), sample_records(40), methods=["attention"], checks=["erasure"])
    assert summary_row(report, "attention", "moved")["value"] == 0
    assert report.verdict == "fail"
    assert "does not change the output" in report.run["warnings"][-1]


class PoolsBesideItsWeights(um.Base):
    def forward(self, ids):
        h = self.rnn(self.emb(ids))[0]
        raw = self.att(h)
        return self.fc((raw.exp() * h).sum(1) / raw.exp().sum(1)), raw.softmax(1)


def test_weights_that_cannot_be_replaced_give_no_verdict():
    report = audit(built(PoolsBesideItsWeights), **QUICK)
    assert summary_row(report, "attention", "moved")["verdict"] == "skipped"
    assert report.exit_code == 3


class Pool(nn.Module):
    def __init__(self):
        super().__init__()
        self.score = nn.Linear(16, 1)

    def forward(self, h):
        self.seen = self.score(h * 10).softmax(1)
        return (self.seen * h).sum(1)


class TwoAttentions(um.Base):
    def __init__(self):
        super().__init__()
        self.topic, self.mood = Pool(), Pool()

    def forward(self, ids):
        h = self.rnn(self.emb(ids))[0]
        return self.fc(self.topic(h) + self.mood(h))


@pytest.mark.parametrize(("name", "chosen"), [(None, "mood"), ("topic", "topic"), (1, "topic"), (2, "mood")])
def test_the_user_can_name_the_attention(name, chosen):
    net = built(TwoAttentions)
    report = audit(net, RECORDS[:1], {"attention": name}, **QUICK)
    net(ids_of(RECORDS[0]["text"]))
    np.testing.assert_allclose(scores(report, "attention", 1), getattr(net, chosen).seen.detach().flatten(), atol=1e-6)
    assert any("several attentions" in warning for warning in report.run["warnings"]) == (name is None)


class NeedsThreeWords(um.Base):
    def forward(self, ids):
        return self.fc(self.rnn(self.emb(ids))[0].unfold(1, 3, 1).mean(-1).max(1).values)


def test_a_model_that_needs_a_few_words_is_masked_and_says_so():
    report = audit(built(NeedsThreeWords))
    assert report.run["used"]["hide"] == "mask"
    assert any("masked" in note for note in report.run["notes"])


class Noisy(um.Base):
    def forward(self, ids):
        return self.pool(ids) + torch.randn(len(ids), 2)


class HandMadeSigmoid(um.OneLogit):
    def forward(self, ids):
        return 1 / (1 + torch.exp(-self.pool(ids)))


@pytest.mark.parametrize(
    ("style", "wrapping", "words"),
    [
        (Noisy, {}, "Two runs"),
        (HandMadeSigmoid, {}, "logit or a probability"),
        (um.WithQuestion, {}, "call="),
        (um.Plain, {"labels": ["a", "b", "c"]}, "3 labels"),
        (um.Plain, {"call": lambda net, ids: net(ids).argmax(-1)}, "not logits"),
        (um.Plain, {"call": lambda net, ids, pair_ids: net(ids)}, "--pair-field"),
        (TwoAttentions, {"attention": "style"}, "1: topic"),
    ],
)
def test_what_cannot_be_known_is_refused(style, wrapping, words):
    with pytest.raises(auditor.AuditError, match=words):
        audit(built(style), wrapping=wrapping)


def test_stated_probabilities_are_read_as_such():
    stated = audit(built(HandMadeSigmoid), wrapping={"output": "probabilities"}, **QUICK)
    np.testing.assert_allclose(scores(stated, "loo", 1), scores(fully_audited(um.OneLogit)[1], "loo", 1), atol=1e-3)


class BlindToMostWords(nn.Module):
    """Every word but one embeds to zero, so on most inputs nothing that is edited changes anything."""

    def __init__(self, pooled):
        super().__init__()
        self.emb = nn.Embedding.from_pretrained(torch.eye(len(um.WORDS))[:, [um.WORDS["soup"]]] * 3)
        self.pooled = pooled

    def forward(self, ids):
        x = self.emb(ids)
        if self.pooled:
            return (x.exp() / x.exp().sum(1, keepdim=True) * x).sum(1)
        return ((x.mT + x * x.mT).softmax(-1) @ x)[:, 0]


@pytest.mark.parametrize(("pooled", "found"), [(True, "pooling weights"), (False, "the first token")])
def test_attention_is_found_although_the_trial_texts_have_no_evidence(pooled, found):
    report = audit(BlindToMostWords(pooled), [{"text": "the lamb was good"}, {"text": "the bar was noisy"}])
    assert found in report.run["model"]["attention"]
    assert not report.run["warnings"]
