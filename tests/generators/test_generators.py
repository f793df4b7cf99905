"""Generators against plain transformers, on tiny random models."""

import json
from functools import cache
from itertools import product

import numpy as np
import pytest
import tiny
import torch
import transformers
from support import SAMPLE_MODEL, assert_refused, cli, sample_records

import auditor
from auditor.testing import check_method, check_model

_LLAMA = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
_LLAMA |= {"num_key_value_heads": 1, "max_position_embeddings": 128}
_BART = {f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("layers", "attention_heads", "ffn_dim")}
FAMILIES = {
    "llama": _LLAMA,
    "t5": {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 2, "num_heads": 2, "decoder_start_token_id": 1},
    "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 128},
    "bart": _BART | {"d_model": 16, "max_position_embeddings": 128, "init_std": 0.3, "forced_eos_token_id": None},
    "mistral": _LLAMA | {"sliding_window": 9},
    "mamba": {"hidden_size": 16, "num_hidden_layers": 1, "state_size": 4},
}
CHAT = "{% for m in messages %}[CLS] {{ m.role }} {{ m.content }} [SEP] {% endfor %}[CLS] "
WORDS = sorted({word for record in sample_records(40) for word in record["text"].lower().split() if word.isalpha()})
WORDS = [word for word in WORDS if 4 <= len(word) <= 7]  # none is split, or taken for an abbreviation
QUICK = {"methods": "loo", "require": "loo", "checks": "erasure", "answer_field": "answer"}


def sentence(rng):
    return " ".join(rng.choice(WORDS, 3)).capitalize() + "."


def records(count, documents=3):
    rng = np.random.default_rng(0)
    return [
        {
            "question": sentence(rng),
            "documents": [f"{sentence(rng)} {sentence(rng)}" for _ in range(documents)],
            "answer": f"{sentence(rng)} {sentence(rng)}",
        }
        for _ in range(count)
    ]


@cache
def generator(family):
    tokenizer = tiny.tokenizer("bert" if family in ("t5", "bart") else "gpt2")
    shared = {"vocab_size": len(tokenizer), "initializer_range": 0.5, "pad_token_id": 1, "eos_token_id": 2}
    config = transformers.AutoConfig.for_model(family, **shared, bos_token_id=0, **FAMILIES[family])
    auto = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    torch.manual_seed(0)
    return auto.from_config(config).eval(), tokenizer


def saved(folder, family="llama"):
    for part in generator(family):
        part.save_pretrained(folder)
    return folder


def prompt_of(record):
    context = "\n\n".join(f"[{number}] {text}" for number, text in enumerate(record["documents"], 1))
    return f"Answer the question from these sources.\n\n{context}\n\nQuestion: {record['question']}\nAnswer:"


def plain(family, prompt, answer, **more):
    """Each statement's log-probability, the tokens that each has, and the model's output."""
    net, tokenizer = generator(family)
    ids, said = tokenizer(prompt).input_ids, tokenizer(answer).input_ids
    sizes = [len(tokenizer.tokenize(each + ".")) for each in answer.split(".")[:-1]]
    if net.config.is_encoder_decoder:
        output = net(input_ids=torch.tensor([ids]), labels=torch.tensor([said]), **more)
        logits, rows = output.logits[0], 1 + torch.arange(sum(sizes))
        said = said[1:-1]
    else:
        output = net(input_ids=torch.tensor([ids + said]), **more)
        logits, rows = output.logits[0], len(ids) - 1 + torch.arange(len(said))
    tokens = logits.log_softmax(-1)[rows, said]
    return torch.stack([each.sum() for each in tokens.split(sizes)]), rows.split(sizes), output


def heatmaps(report, method):
    found = [each for each in report.attributions.to_pylist() if each["method"] == method]
    return np.array([each["score"] for each in found]).reshape(found[-1]["target"], -1), found


def per_sentence(family, record, per_token):
    prompt = prompt_of(record)
    offsets = np.array(generator(family)[1](prompt, return_offsets_mapping=True).offset_mapping)
    sentences = [each.strip() + "." for text in record["documents"] for each in text.split(".")[:-1]]
    spans = [(prompt.index(each), prompt.index(each) + len(each)) for each in sentences]
    inside = [(offsets[:, 0] >= start) & (offsets[:, 1] <= end) for start, end in spans]
    return np.array(inside) @ per_token[: len(offsets)].detach().double().numpy()


@pytest.mark.parametrize("family", FAMILIES)
def test_log_probabilities_and_leave_one_out_are_those_of_plain_transformers(family, tmp_path):
    (record,) = records(1)
    report = auditor.audit(saved(tmp_path, family), [record], **QUICK)
    statements, (scores, units) = report.further_tables["statements"].to_pydict(), heatmaps(report, "loo")
    with torch.no_grad():
        whole = plain(family, prompt_of(record), record["answer"])[0]
        nothing = plain(family, prompt_of(record | {"documents": [""] * 3}), record["answer"])[0]
        without = [
            plain(family, prompt_of(record).replace(each["text"], ""), record["answer"])[0] for each in units[:6]
        ]
    np.testing.assert_allclose(statements["log_probability"], whole, atol=1e-4)
    np.testing.assert_allclose(statements["without_sources"], nothing, atol=1e-4)
    np.testing.assert_allclose(scores, (whole - torch.stack(without)).T, atol=2e-4)
    assert " ".join(statements["text"]) == record["answer"] == report.examples["prediction"][0].as_py()
    assert ("shared-prefixes" in report.run["used"]["speedups"]) == (family in ("llama", "gpt2", "mistral"))


@pytest.mark.parametrize("family", ["llama", "t5", "gpt2", "bart"])
@pytest.mark.one_in(3)
def test_attention_and_gradients_are_those_of_plain_transformers(family, monkeypatch):
    monkeypatch.setattr("auditor._models.generators.running._RECOMPUTED_FROM", 0)
    (record,), (net, tokenizer) = records(1), generator(family)
    report = auditor.audit(auditor.wrap(net, tokenizer), [record], **QUICK | {"methods": "attention,gradient"})
    assert net.config._attn_implementation == "sdpa"
    eager = type(net)._from_config(type(net.config).from_dict(net.config.to_dict()), attn_implementation="eager").eval()
    eager.load_state_dict(net.state_dict())
    monkeypatch.setitem(globals(), "generator", lambda _: (eager, tokenizer))
    embedded = []
    table = (eager.get_encoder() if eager.config.is_encoder_decoder else eager).get_input_embeddings()
    table.register_forward_hook(lambda _, __, output: embedded.append(output))
    values, rows, output = plain(family, prompt_of(record), record["answer"], output_attentions=True)
    weights = torch.cat(output.cross_attentions if eager.config.is_encoder_decoder else output.attentions)
    for number, (value, own) in enumerate(zip(values, rows, strict=True)):
        expected = per_sentence(family, record, weights[:, :, own].mean((0, 1, 2)))
        np.testing.assert_allclose(heatmaps(report, "attention")[0][number], expected, atol=1e-5)
        (slopes,) = torch.autograd.grad(value, embedded[0], retain_graph=True)
        expected = per_sentence(family, record, (slopes * embedded[0]).sum(-1)[0])
        np.testing.assert_allclose(heatmaps(report, "gradient")[0][number], expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("family", ["llama", "t5"])
def test_the_model_answers_as_generate_does(family):
    (record,), (net, tokenizer) = records(1), generator(family)
    report = auditor.audit(auditor.wrap(net, tokenizer), [record], require="citations", max_new_tokens=5)
    ids = torch.tensor([tokenizer(prompt_of(record)).input_ids])
    written = net.generate(ids, max_new_tokens=5, do_sample=False)[0, -5:]
    assert report.examples["prediction"][0].as_py().strip() == tokenizer.decode(written, skip_special_tokens=True)
    assert any("--max-new-tokens" in warning for warning in report.run["warnings"])
    assert any("--answer-field answer" in note for note in report.run["notes"])


def test_the_sparse_fit_and_shapley_values_agree_with_brute_force():
    from sklearn.linear_model import Lasso

    (record,) = records(1)
    options = QUICK | {"methods": "context-cite,shap", "units": "document"}
    report = auditor.audit(auditor.wrap(*generator("llama")), [record], **options)
    keeps = np.array(list(product([0, 1], repeat=3)))
    with torch.no_grad():
        edited = [
            record | {"documents": [text * k for text, k in zip(record["documents"], keep, strict=True)]}
            for keep in keeps
        ]
        values = np.array([plain("llama", prompt_of(each), record["answer"])[0][1] for each in edited], float)
    expected = Lasso(alpha=0.01 * values.std(), tol=1e-10).fit(keeps, values).coef_
    np.testing.assert_allclose(heatmaps(report, "context-cite")[0][1], expected, atol=1e-3)
    worth = dict(zip(map(tuple, keeps), values, strict=True))
    shapley = [
        sum((worth[(*k[:at], 1, *k[at + 1 :])] - worth[k]) / (6 if sum(k) == 1 else 3) for k in worth if not k[at])
        for at in range(3)
    ]
    np.testing.assert_allclose(heatmaps(report, "shap")[0][1], shapley, atol=1e-3)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ question }} {{ documents|join(' ') }}", "[CLS] user {q} {d} [SEP] [CLS] "),
        (
            "{% set system = 'good' %}{{ question }} {{ documents|join(' ') }}",
            "[CLS] system good [SEP] [CLS] user {q} {d} [SEP] [CLS] ",
        ),
        ("[CLS] {% for d in documents %}{{ d.text|trim }} {% endfor %}{{ question }} [SEP]", "[CLS] {d} {q} [SEP]"),
    ],
)
def test_a_prompt_goes_into_the_chat_template_unless_it_is_whole(template, expected, tmp_path):
    (record,), folder = records(1), saved(tmp_path / "model")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, cls_token="[CLS]", chat_template=CHAT)
    tokenizer.save_pretrained(folder)
    (tmp_path / "prompt.j2").write_text(template)
    report = auditor.audit(folder, [record], prompt=tmp_path / "prompt.j2", require="citations", answer_field="answer")
    ids = tokenizer(expected.format(q=record["question"], d=" ".join(record["documents"]))).input_ids
    said = tokenizer(record["answer"]).input_ids
    loss = generator("llama")[0](torch.tensor([ids + said]), labels=torch.tensor([[-100] * len(ids) + said])).loss
    found = report.further_tables["statements"]["log_probability"].to_pylist()
    assert sum(found) == pytest.approx(-loss.item() * len(said), abs=1e-3)


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("Answer {question} from {context}", "omits the sources"),
        ("{{ question }} {{ documents|length }}", "omits the sources"),
        ("{{ question }} {{ passages }}", "'passages'"),
        ("{{ question }} {{ context[:20] }}", "cuts or rewrites"),
        ("{{ context }} {% if %}", "no Jinja template"),
        ("{{ context }} {{ question.__class__.__mro__ }}", "SecurityError"),
    ],
)
def test_a_bad_template_is_named(template, words, tmp_path):
    (tmp_path / "prompt.j2").write_text(template)
    with pytest.raises(auditor.AuditError, match=words):
        auditor.audit(auditor.wrap(*generator("llama")), records(1), prompt=tmp_path / "prompt.j2")


def test_a_long_context_is_never_cut_in_silence_nor_at_its_question():
    model, (record,) = auditor.wrap(*generator("gpt2")), records(1, documents=14)
    options = {"require": "citations", "answer_field": "answer"}
    whole = auditor.audit(model, [record], **options)
    assert whole.verdict == "inconclusive" and "too long" in whole.examples["skipped"][0].as_py()
    report, tokenizer = auditor.audit(model, [record], max_length=110, **options), generator("gpt2")[1]
    assert report.examples["truncated"].to_pylist() == [True]
    prompt, kept = prompt_of(record), record
    while len(tokenizer(prompt).input_ids) > 110:  # a word at a time, from the end of the sources
        texts = [" ".join(tokenizer.tokenize(text)) for text in kept["documents"]]
        last = max(at for at, text in enumerate(texts) if text)
        texts[last] = texts[last].rpartition(" ")[0]
        prompt = prompt_of(kept := record | {"documents": texts})
    expected = plain("gpt2", prompt, record["answer"])[0].detach()
    np.testing.assert_allclose(report.further_tables["statements"]["log_probability"], expected, atol=1e-4)


def test_an_adapter_is_applied(tmp_path):
    import peft

    (record,), base = records(1), transformers.AutoModelForCausalLM.from_pretrained(saved(tmp_path / "base"))
    adapted = peft.get_peft_model(base, peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False)).eval()
    adapted.save_pretrained(tmp_path / "adapter")
    tokenizer = generator("llama")[1]
    ids, said = tokenizer(prompt_of(record)).input_ids, tokenizer(record["answer"]).input_ids
    loss = adapted(input_ids=torch.tensor([ids + said]), labels=torch.tensor([[-100] * len(ids) + said])).loss
    for model in (tmp_path / "adapter", auditor.wrap(adapted, tokenizer)):
        report = auditor.audit(model, [record], require="citations", answer_field="answer")
        found = report.further_tables["statements"]["log_probability"].to_pylist()
        assert sum(found) == pytest.approx(-loss.item() * len(said), abs=1e-3)


def test_explain_and_an_explainer_give_the_audits_scores(tmp_path):
    (record,), folder = records(1), saved(tmp_path / "model")
    expected = heatmaps(auditor.audit(folder, [record], **QUICK), "loo")[0]
    texts = record["question"], "\n\n".join(record["documents"]), "--answer", record["answer"], "--methods", "loo"
    printed = json.loads(cli("explain", folder, *texts, "--json").out)
    np.testing.assert_allclose([each["heatmaps"][0]["scores"] for each in printed["statements"]], expected, atol=1e-4)
    assert "Statement 2" in cli("explain", folder, *texts).out
    result = auditor.Explainer(folder, "loo", answer_field="answer")(record)
    np.testing.assert_allclose([each.scores for each in result.statements], expected, atol=1e-4)
    (data := tmp_path / "log.jsonl").write_text(json.dumps(record))
    out = tmp_path / "heatmaps.jsonl"
    assert (
        cli("explain", folder, "--data", data, "--answer-field", "answer", "--methods", "loo", "--out", out).code == 0
    )
    np.testing.assert_allclose([json.loads(line)["score"] for line in out.open()], expected.ravel(), atol=1e-4)
    assert_refused(cli("explain", folder, record["question"]), "question", "context")


@pytest.mark.slow
@pytest.mark.parametrize("family", ["llama", "t5"])
def test_generators_keep_the_contracts(family):
    model = auditor.wrap(*generator(family))
    check_model(model, records(4), answer_field="answer")
    for method in ("attention", "attention:1.2", "gradient-norm", "integrated-gradients", "shap", "context-cite"):
        check_method(method, model, records(2), answer_field="answer")


@pytest.mark.slow
def test_a_heatmap_is_fitted_to_a_generators_heads(tmp_path):
    folder, data = saved(tmp_path / "model"), tmp_path / "log.jsonl"
    data.write_text("\n".join(map(json.dumps, records(50))))
    fit = cli("fit", folder, data, "--answer-field", "answer", "--examples", 48, "-o", tmp_path / "heatmap.json")
    assert fit.code == 0 and "--answer-field answer" in fit.out
    report = auditor.audit(folder, data, fitted=tmp_path / "heatmap.json", methods="fitted", answer_field="answer")
    assert report.run["sample"]["audited"] == 2 and np.ptp(heatmaps(report, "fitted")[0]) > 0


@pytest.mark.parametrize(
    "option",
    [
        {"hide": "mask"},
        {"heads": True},
        {"labels": "a,b"},
        {"cutoff": "a=0.2"},
        {"samples": 3},
        {"attributions": [[1.0]]},
    ],
)
def test_what_is_for_classifiers_is_refused(option):
    with pytest.raises(auditor.AuditError, match=f"--{next(iter(option))}"):
        auditor.audit(auditor.wrap(*generator("llama")), records(1), task="generation", **option)


@pytest.mark.parametrize("option", [{"answer_field": "answer"}, {"task": "generation"}, {"max_new_tokens": 3}])
def test_what_is_for_generators_is_refused_for_a_classifier(option):
    data = [{"question": "good", "context": "the soup was good", "answer": "good"}]
    for model in (auditor.wrap(tiny.model(), tiny.tokenizer()), auditor.wrap_predict(len), SAMPLE_MODEL):
        with pytest.raises(auditor.AuditError, match="generates text"):
            auditor.audit(model, data, **option)


@pytest.mark.hub
@pytest.mark.shared_data
@pytest.mark.parametrize(
    "name", ["google/flan-t5-small", pytest.param("HuggingFaceTB/SmolLM2-135M-Instruct", marks=pytest.mark.slow)]
)
def test_a_real_models_answer_and_log_probability_are_its_own(name, shared):
    record = json.loads(next((shared / "squad").glob("dev.jsonl")).read_text().splitlines()[0])
    report = auditor.audit(name, [record], require="citations", max_new_tokens=12)
    tokenizer, is_t5 = transformers.AutoTokenizer.from_pretrained(name), "t5" in name
    auto = transformers.AutoModelForSeq2SeqLM if is_t5 else transformers.AutoModelForCausalLM
    net = auto.from_pretrained(name, dtype=torch.float32)
    text = f"Answer the question from these sources.\n\n{record['context']}\n\nQuestion: {record['question']}"
    turn = [{"role": "user", "content": text}]
    chat = {"add_generation_prompt": True, "return_tensors": "pt"}
    inputs = (
        tokenizer(f"{text}\nAnswer:", return_tensors="pt") if is_t5 else tokenizer.apply_chat_template(turn, **chat)
    )
    output = net.generate(
        **inputs, max_new_tokens=12, do_sample=False, output_logits=True, return_dict_in_generate=True
    )
    said = output.sequences[0, -len(output.logits) :]
    tokens = torch.cat(output.logits).log_softmax(-1)[range(len(said)), said][said != tokenizer.eos_token_id]
    assert report.examples["prediction"][0].as_py() == tokenizer.decode(said, skip_special_tokens=True)
    found = report.further_tables["statements"]["log_probability"].to_pylist()
    assert sum(found) == pytest.approx(tokens.sum().item(), abs=1e-4)
