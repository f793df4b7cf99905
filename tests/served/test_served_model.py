"""The audited model is the one that its own library runs, and its heatmap is the attention that its head reads."""

import json
import re
import warnings

import numpy as np
import peft
import planted
import pytest
import tiny
import torch
import transformers
from planted import GATE, IDS
from safetensors.torch import save_file
from support import audited, rows, sample_records, scores, summary_row
from tokenizers import Tokenizer, processors
from torch import nn

import auditor

RECORDS = [{"text": record["text"]} for record in sample_records(4)]
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 48}
SIZES |= {"vocab_size": len(tiny.tokenizer()), "initializer_range": 0.3}
Classifier = transformers.AutoModelForSequenceClassification


def built(family, **settings):
    torch.manual_seed(0)
    return Classifier.from_config(transformers.AutoConfig.for_model(family, **settings), attn_implementation="eager")


def assert_serves(report, net, tokenizer):
    assert audited(report)
    for example in audited(report):
        with torch.no_grad():
            logits = net.eval()(**tokenizer(example["text"], return_tensors="pt")).logits
        assert example["probability"] == pytest.approx(logits.softmax(-1).max().item(), abs=1e-4)


def reasons(report, method):
    return {row["reason"] for row in rows(report.summary, method=method, verdict="skipped")}


def appending_its_end(pad):
    backend = Tokenizer.from_str(tiny.tokenizer("gpt2").backend_tokenizer.to_str())
    backend.post_processor = processors.TemplateProcessing(single="$A [SEP]", special_tokens=[("[SEP]", 2)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, unk_token="[UNK]", eos_token="[SEP]", pad_token="[SEP]" if pad else None
    )


@pytest.mark.slow
def test_big_bird_keeps_its_sparse_attention_and_is_handed_back_unchanged(tmp_path):
    net = built("big_bird", block_size=4, num_random_blocks=1, pad_token_id=1, **SIZES).eval()
    long = [{"text": " ".join(record["text"] for record in sample_records(30)[at::3])} for at in range(3)]
    net.save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    parts = list(net.modules())
    for model in (tmp_path, auditor.wrap(net, tiny.tokenizer())):
        report = auditor.audit(model, long, methods=["attention"], require=["random"], checks=["erasure"])
        assert_serves(report, Classifier.from_pretrained(tmp_path), tiny.tokenizer())
        assert "another way" in reasons(report, "attention").pop()
    assert list(net.modules()) == parts and net.bert.attention_type == "block_sparse"


def test_attention_is_read_from_the_token_before_the_padding(tmp_path):
    net, tokenizer = built("llama", pad_token_id=2, **SIZES).eval(), appending_its_end(pad=True)
    report = auditor.audit(auditor.wrap(net, tokenizer), RECORDS, **GATE)
    for example in audited(report):
        weights = net(**tokenizer(example["text"], return_tensors="pt"), output_attentions=True).attentions[-1]
        expected = tiny.per_word(
            report, example["row"], example["text"], weights[0, :, -2, :-1].mean(0).detach(), "gpt2"
        )
        np.testing.assert_allclose(scores(report, "attention", example["row"]), expected, atol=1e-5)


class ReadsAtAMarker(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.out = nn.Embedding(len(IDS), 8), nn.Linear(8, 2)

    def weights(self, states):
        return (states @ states.mT / 4).softmax(-1)

    def forward(self, ids):
        states = self.embedding(ids)
        return self.out((self.weights(states) @ states)[torch.arange(len(ids)), (ids == IDS["spam"]).int().argmax(1)])


def test_attention_is_read_from_wherever_the_head_looks():
    net = ReadsAtAMarker()
    report = auditor.audit(auditor.wrap(net, str.split, IDS), planted.texts(8, lambda _: ["spam"]), **GATE)
    for example in audited(report):
        words = example["text"].split()
        weights = net.weights(net.embedding(torch.tensor([IDS[word] for word in words])))[words.index("spam")]
        np.testing.assert_allclose(scores(report, "attention", example["row"]), weights.detach(), atol=1e-5)


def adapter_on(net, folder, **settings):
    config = peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False, **settings)
    adapted = peft.get_peft_model(net, config)
    adapted.save_pretrained(folder)
    return adapted


def test_an_adapter_reads_the_token_that_it_was_trained_to(tmp_path):
    built("llama", pad_token_id=None, **SIZES).save_pretrained(tmp_path / "base")
    adapted = adapter_on(Classifier.from_pretrained(tmp_path / "base", pad_token_id=2), tmp_path / "lora")
    appending_its_end(pad=False).save_pretrained(tmp_path / "base")
    with pytest.raises(auditor.AuditError, match="Save the tokenizer that it was trained with"):
        auditor.audit(tmp_path / "lora", RECORDS, **GATE)
    (tokenizer := appending_its_end(pad=True)).save_pretrained(tmp_path / "lora")
    assert_serves(auditor.audit(tmp_path / "lora", RECORDS, **GATE), adapted, tokenizer)


def test_an_adapter_beside_full_weights_is_applied(tmp_path):
    tiny.saved(tmp_path)
    adapted = adapter_on(Classifier.from_pretrained(tmp_path), tmp_path)
    report = auditor.audit(tmp_path, RECORDS, **GATE)
    assert_serves(report, adapted, tiny.tokenizer())
    assert_serves(report, Classifier.from_pretrained(tmp_path), tiny.tokenizer())


def test_the_weights_that_the_config_names_are_loaded(tmp_path):
    tiny.saved(tmp_path)
    save_file((tuned := tiny.model(seed=1)).state_dict(), tmp_path / "tuned.safetensors", {"format": "pt"})
    config = json.loads((tmp_path / "config.json").read_text()) | {"transformers_weights": "tuned.safetensors"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    report = auditor.audit(tmp_path, RECORDS, base=str(tmp_path), **GATE)
    assert_serves(report, tuned, tiny.tokenizer())
    assert any("--base was not used" in note for note in report.run["notes"])


@pytest.mark.parametrize(
    ("family", "settings", "reason"),
    [
        ("funnel", {"block_sizes": [2, 2, 2], "d_model": 16, "n_head": 2, "d_head": 8, "d_inner": 16}, "own tokens"),
        ("bart", {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 16}, "encoder-decoder"),
    ],
)
def test_a_layer_that_is_not_the_last_over_the_tokens_is_not_judged(family, settings, reason):
    extra = {"architectures": ["FunnelBaseModel"]} if family == "funnel" else {}
    net = built(family, vocab_size=SIZES["vocab_size"], **settings, **extra).eval()
    report = auditor.audit(auditor.wrap(net, tiny.tokenizer()), RECORDS, **GATE)
    assert report.verdict == "inconclusive" and reason in reasons(report, "attention").pop()


class RowPerLabel(nn.Module):
    """Label k is decided by the word wk, through row `order[k]` of the attention."""

    def __init__(self, order, squash):
        super().__init__()
        self.order, self.squash = torch.tensor(order), squash
        self.embedding = nn.Embedding.from_pretrained(torch.eye(len(IDS)))
        self.own = torch.eye(len(IDS))[[IDS[f"w{k}"] for k in np.argsort(order)]]

    def forward(self, ids):
        states = self.embedding(ids)
        queries = 9 * self.own + 3 * torch.eye(len(IDS))[IDS["decoy"]]
        logits = ((queries @ states.mT).softmax(-1) @ states * self.own).sum(-1) * 8 - 4
        return self.squash(logits[:, self.order])


@pytest.mark.parametrize(
    ("task", "squash"), [("multi-label", lambda logits: logits), ("classes", lambda logits: logits.log_softmax(-1))]
)
@pytest.mark.one_in(2)
def test_attention_with_a_row_for_each_label_is_read_from_the_explained_one(task, squash):
    rng = np.random.default_rng(0)
    data = [
        {"text": " ".join(rng.permutation([f"w{n % 6}", "decoy", *rng.choice(planted.FILLERS[6:], 9)]))}
        for n in range(32)
    ]
    model = auditor.wrap(RowPerLabel([3, 0, 5, 1, 4, 2], squash), str.split, IDS, task=task)
    report = auditor.audit(model, data, **GATE)
    assert summary_row(auditor.audit(model, data[:1], methods=["attention"]), "attention", "jsd")["n"] == 1
    assert report.verdict == "pass"
    for example in audited(report):
        own = scores(report, "attention", example["row"])
        assert own.max() > 0.99 and example["text"].split()[own.argmax()] == f"w{example['prediction']}"


@pytest.mark.slow
def test_an_int8_model_has_attention_and_no_gradients(tmp_path):
    net = tiny.saved(tmp_path)
    with warnings.catch_warnings(action="ignore"):
        small = torch.ao.quantization.quantize_dynamic(net, {nn.Linear}, dtype=torch.qint8)
        report = auditor.audit(auditor.wrap(small, tiny.tokenizer()), RECORDS[:1], methods=["gradient", "attention"])
        (tmp_path / "model.safetensors").unlink()
        torch.save(small.state_dict(), tmp_path / "pytorch_model.bin")
    assert "quantised" in reasons(report, "gradient").pop() and "first token" in report.run["model"]["attention"]
    with pytest.raises(auditor.AuditError, match="is quantised"):
        auditor.audit(tmp_path, RECORDS)


def test_a_gradient_that_is_always_zero_is_not_judged():
    report = auditor.audit(planted.wrapped(planted.FAITHFUL, lambda value, _: value.round()), planted.texts(4))
    assert "0 on every input" in reasons(report, "gradient").pop()


class Convolution(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.convolution = nn.Embedding(len(IDS) + 1, 8, padding_idx=len(IDS)), nn.Conv1d(8, 2, 3, 1, 1)

    def forward(self, ids):
        return self.convolution(self.embedding(ids).mT).relu().mean(-1) * 20


@pytest.mark.parametrize("left", [False, True])
def test_a_model_that_padding_changes_is_audited_as_the_user_states(left):
    net, data, options = (
        Convolution(),
        planted.texts(4),
        {"methods": ["loo"], "require": ["loo"], "checks": ["erasure"]},
    )

    def served(words):
        ids, pads = [IDS[word] for word in words], [len(IDS)] * (24 - len(words))
        return net(torch.tensor([pads + ids if left else ids + pads]))[0].diff().item()

    for stated in (None, 0):
        run = auditor.audit(auditor.wrap(net, str.split, IDS, pad_to=stated), data, **options).run
        assert ("pad_to=" in " ".join([*run["warnings"], *run["notes"]])) == (stated is None)
    report = auditor.audit(auditor.wrap(net, str.split, IDS, pad_to=24, pad_left=left), data, **options)
    for example in audited(report):
        words = example["text"].split()
        falls = np.array([served(words) - served(words[:at] + words[at + 1 :]) for at in range(len(words))])
        np.testing.assert_allclose(scores(report, "loo", example["row"]), falls * np.sign(served(words)), atol=1e-4)


def test_a_model_that_changes_during_the_audit_is_refused():
    passes = []

    def drifting(value, ids):
        passes.append(len(ids))
        return value + (sum(passes) > 1500)

    with pytest.raises(auditor.AuditError, match="changed during the audit"):
        auditor.audit(planted.wrapped(planted.FAITHFUL, drifting), planted.texts(32), **GATE)


def test_an_output_whose_width_varies_is_refused():
    def varying(value, ids):
        return value[:, None].expand(-1, 2 if ids.shape[1] > 3 else 3)

    with pytest.raises(auditor.AuditError, match="width of the model's output differs"):
        auditor.audit(planted.wrapped(planted.FAITHFUL, varying, output="logits"), planted.texts(4))


SETTINGS = {
    "matmul": "torch.set_float32_matmul_precision('medium')",
    "tf32": "torch.backends.fp32_precision = 'tf32'",
    "bf16": "torch.backends.mkldnn.matmul.fp32_precision = 'bf16'",
    "autocast": "torch.set_autocast_enabled('cpu', True)",
    "float64": "torch.set_default_dtype(torch.float64)",
}


def precision():
    backends = torch.backends
    each = (backends, backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul, backends.mkldnn.rnn)
    return [part.fp32_precision for part in each], torch.is_autocast_enabled("cpu"), torch.get_default_dtype()


@pytest.mark.skipif(not hasattr(torch.backends.cudnn, "conv"), reason="these settings came with torch 2.9")
@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.one_in(3)
def test_the_callers_precision_is_set_aside_and_restored(setting):
    net, seen = tiny.model(), []
    net.register_forward_hook(lambda *_: seen.append(precision()))
    model, quick = auditor.wrap(net, tiny.tokenizer()), {"methods": ["gradient", "shap"], "checks": ["erasure"]}
    plain, usual = auditor.audit(model, RECORDS[:1], **quick), precision()
    try:
        exec(SETTINGS[setting])
        before = precision()
        report = auditor.audit(model, RECORDS[:1], **quick)
        assert precision() == before != usual
    finally:
        torch.set_float32_matmul_precision("highest")
        for part in (torch.backends, torch.backends.cuda.matmul, torch.backends.mkldnn.matmul):
            part.fp32_precision = "none"
        torch.set_autocast_enabled("cpu", False)
        torch.set_default_dtype(torch.float32)
    assert report.attributions == plain.attributions and precision() == usual
    assert all(state[1:] == (False, torch.float32) and set(state[0][1:]) == {"ieee"} for state in seen)


def test_no_word_gets_its_neighbours_score():
    def tokenize(text):
        return [word for word in re.findall(r"<num>|\w+|\.", re.sub(r"\d\d\d", "<num>", text.lower())) if word != "the"]

    data = [{"text": f"The {record['text']} the 100 w1."} for record in planted.texts(4)]
    report = auditor.audit(auditor.wrap(planted.Planted(), tokenize, IDS), data, **GATE)
    for example in audited(report):
        units = rows(report.attributions, row=example["row"], method="attention")
        assert max(units, key=lambda unit: unit["score"])["text"] in ("bad", "good")
        assert [unit["text"] for unit in units] == [*example["text"].split()[1:-3], "100", "w1", "."]
