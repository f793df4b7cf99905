"""Models that pad, split or gate their input are audited unedited."""

import numpy as np
import pytest
import shapes
import tiny
import torch
from shapes import VOCAB, ids_of, reviews
from support import audited, rows, scores, skipped_methods, summary_row
from torch import nn

import auditor

SHAPES = "Gated Rectified Sparse SparseFunction Cnn LeftPadded Cut Backwards Packed StartToken"
HIERARCHIES = "Hierarchy Chunked Square Looped Sorted"


def wrapped(net, **options):
    return auditor.wrap(net.eval(), str.split, VOCAB, call=type(net).call, **options)


def small_audit(model, methods="attention", checks="erasure", records=None, **options):
    return auditor.audit(model, records or reviews(6), examples=3, methods=methods, checks=checks, **options)


def reasons(report):
    return " ".join(row["reason"] for row in rows(report.summary, verdict="skipped"))


@pytest.mark.parametrize("name", f"{SHAPES} {HIERARCHIES}".split())
@pytest.mark.one_in(2)
def test_probabilities_heatmaps_and_gradients_are_the_models_own(name):
    net = getattr(shapes, name)()
    report = small_audit(wrapped(net), "attention,gradient")
    assert not skipped_methods(report) and not report.run["warnings"]
    assert ("batches" in report.run["used"]["speedups"]) == (name not in ("Looped", "Sorted"))
    for example in audited(report):
        ids, row = ids_of(example["text"]), example["row"]
        probabilities, heatmap = net.own(ids)
        assert example["probability"] == pytest.approx(probabilities.max().item(), abs=1e-5)
        assert scores(report, "attention", row) == pytest.approx(heatmap.detach().numpy(), abs=1e-5)
        # The gradient at the table, times the table, is the sum over each word's occurrences.
        log_odds = probabilities.max().log() - probabilities.min().log()
        by_word = (torch.autograd.grad(log_odds, net.embed.weight)[0] * net.embed.weight).sum(1).detach()
        found = np.bincount(ids[0], scores(report, "gradient", row), len(VOCAB))
        assert found[3:] == pytest.approx(by_word.numpy()[3:], abs=1e-4)


@pytest.mark.parametrize("name", ["Hierarchy", "Gated", "SparseFunction", "Cnn"])
@pytest.mark.parametrize(("twin", "verdict"), [(False, "pass"), (True, "fail")])
@pytest.mark.one_in(3)
def test_a_planted_model_passes_and_its_twin_fails(name, twin, verdict):
    model = wrapped(getattr(shapes, name)(planted=True, twin=twin))
    assert auditor.audit(model, reviews(), methods="attention", checks="erasure").verdict == verdict


@pytest.mark.parametrize("name", ["Hierarchy", "Looped", "Sorted", "SparseFunction", "LeftPadded", "StartToken"])
@pytest.mark.one_in(3)
def test_weights_that_are_written_in_are_those_that_the_model_then_has(name):
    net, seen = getattr(shapes, name)(), []

    def call(net, ids):
        seen.append(net.call(ids))
        return seen[-1]

    @auditor.method(name="written")
    def written(model, example):
        wanted = torch.from_numpy(model.attention(example)[-1].read).flip(-1)
        with torch.no_grad():
            model.with_attention(example, 1, [0], lambda rows, site, weights: wanted[None, :, None].to(weights))
        found = net.heatmap(seen[-1][1], ids_of(example.record.text))
        return (found - wanted.mean(0)).abs().detach().numpy()

    report = small_audit(auditor.wrap(net, str.split, VOCAB, call=call), ["attention", written])
    assert max(row["score"] for row in rows(report.attributions, method="written")) < 1e-5


@pytest.mark.parametrize(("attention", "level"), [("words", 0), (1, 0), ("sentences", 1)])
def test_each_level_of_a_hierarchy_can_be_chosen(attention, level):
    net = shapes.Hierarchy()
    report = small_audit(wrapped(net, attention=attention), checks="erasure,adversarial")
    for example in audited(report):
        arranged = shapes.split(ids_of(example["text"]))
        weights = net(arranged)[1][level].reshape(*arranged.shape[:2], -1).expand_as(arranged)
        assert scores(report, "attention", example["row"]) == pytest.approx(weights[arranged != 0].tolist(), abs=1e-5)
    assert "one level of a hierarchy" in reasons(report)


def test_sentences_that_move_after_their_look_up_are_not_misread():
    assert "another order" in reasons(small_audit(wrapped(shapes.SortedLate())))


@pytest.mark.parametrize("name", ["Gated", "SparseFunction", "Cut"])
def test_the_adversarys_heatmap_keeps_the_output(name):
    report = auditor.audit(wrapped(getattr(shapes, name)()), reviews(2), methods="attention", checks="adversarial")
    (tvd,) = rows(report.summary, check="adversarial", measure="tvd")
    assert summary_row(report, "attention", "jsd")["value"] > 0.05 and tvd["value"] <= 0.01
    assert name != "Cut" or not any(
        row["score"] for row in rows(report.attributions, method="adversarial") if row["unit"] >= 14
    )


def test_the_weight_on_padding_is_reported():
    net, records = shapes.Cnn(), reviews(2)
    on_padding = np.mean([1 - net.own(ids_of(each["text"]))[1].sum().item() for each in records])
    for model in (wrapped(net), auditor.wrap(net, str.split, VOCAB, pad_to=64)):
        report = small_audit(model, "attention,gradient", records=records)
        assert report.run["model"]["weight_on_padding"] == pytest.approx(on_padding, abs=1e-3)
        assert not skipped_methods(report) and report.run["used"]["hide"] == "delete"


def test_with_a_tokenizer_that_pads_words_are_masked():
    report = small_audit(auditor.wrap(shapes.Cnn(), lambda text: (text.split() + ["<pad>"] * 64)[:64], VOCAB))
    assert not skipped_methods(report) and report.run["used"]["hide"] == "mask"


def test_a_named_submodules_output_is_the_attention():
    class Named(shapes.Net):
        def __init__(self):
            super().__init__()
            self.gate = nn.Sequential(nn.Linear(shapes.WIDTH, 4), nn.Softplus())

        def forward(self, ids):
            states = self.embed(ids)
            return self.out((self.gate(states).repeat(1, 1, 2) * states).mean(1))

    net = Named()
    assert skipped_methods(small_audit(wrapped(net))) == {"attention"}
    report = small_audit(wrapped(net, attention="gate"))
    for example in audited(report):
        own = net.gate(net.embed(ids_of(example["text"])))[0].mean(1)
        assert scores(report, "attention", example["row"]) == pytest.approx(own.tolist(), abs=1e-5)
    with pytest.raises(auditor.AuditError, match="never negative"):
        small_audit(wrapped(net, attention="gate.0"))


def test_gates_that_are_gathered_after_their_use_are_not_taken_for_unused():
    class Stepwise(shapes.Net):
        def forward(self, ids):
            state, gates = 0, []
            for embedded in self.embed(ids).unbind(1):
                gates.append(self.score(embedded).sigmoid())
                state = state + gates[-1] * embedded
            return self.out(state), torch.cat(gates, 1)

    report = auditor.audit(wrapped(Stepwise(planted=True)), reviews(), methods="attention", checks="erasure")
    assert report.verdict == "inconclusive" and "not through its weights" in reasons(report)


def test_longformer_keeps_its_attention_and_gradients():
    from transformers import LongformerConfig, LongformerForSequenceClassification

    tokenizer = tiny.tokenizer()
    config = LongformerConfig(attention_window=8, pad_token_id=1, vocab_size=len(tokenizer), **tiny.FAMILIES["bert"])
    net = LongformerForSequenceClassification(config).eval()
    report = small_audit(
        auditor.wrap(net, tokenizer), "attention,gradient", records=[{"text": "the film was very good"}]
    )
    own = net(**tokenizer("the film was very good", return_tensors="pt"), output_attentions=True).global_attentions
    assert scores(report, "attention", 1) == pytest.approx(own[-1][0, :, 1:6, 0].mean(0).tolist(), abs=1e-5)
    assert not skipped_methods(report) and not report.run["warnings"]


def in_inference_mode(net, ids):
    with torch.inference_mode():
        return net(ids)


@pytest.mark.parametrize(
    ("call", "cause"),
    [(in_inference_mode, "inference_mode"), (lambda net, ids: net(ids)[0].detach().numpy(), "NumPy")],
)
def test_missing_gradients_have_their_true_cause(call, cause):
    report = small_audit(auditor.wrap(shapes.Gated(), str.split, VOCAB, call=call), "attention,gradient")
    assert skipped_methods(report) == {"gradient"} and cause in reasons(report)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript_is_named():
    scripted = torch.jit.trace(shapes.Gated(), ids_of("w1 w2"))
    report = small_audit(auditor.wrap(scripted, str.split, VOCAB), "attention,gradient")
    assert {row["reason"][:24] for row in rows(report.summary, verdict="skipped")} == {"the model is TorchScript"}


def test_light_noise_is_named_and_ids_may_be_changed_in_place():
    def audit_with(call):
        return small_audit(auditor.wrap(shapes.Gated(), str.split, VOCAB, call=call), "attention,gradient")

    with pytest.raises(auditor.AuditError, match="dropped at random"):
        audit_with(lambda net, ids: net(ids * (torch.rand(ids.shape) > 0.01)))
    light = audit_with(lambda net, ids: nn.functional.dropout(net(ids)[0], 0.02))
    assert "dropout on" in light.run["warnings"][0] and "batches" in light.run["used"]["speedups"]
    assert not skipped_methods(audit_with(lambda net, ids: net(ids.masked_fill_(ids == VOCAB["w1"], 1))))


def test_a_models_hash_does_not_depend_on_the_data():
    model = wrapped(shapes.Gated())
    assert len({small_audit(model, records=[record]).run["model"]["sha256"] for record in reviews(2)}) == 1
