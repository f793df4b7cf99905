"""One fine-tune, saved in each of the usual ways, and the files that must be refused."""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
import peft
import pytest
import tiny
import torch
import transformers
import user_models as um
from safetensors.torch import save_file
from support import SAMPLE_DATA, SAMPLE_MODEL, assert_refused, cli, sample_records

import auditor

LABELS = ("bad", "fine", "good")


def numbers(model, **options):
    report = auditor.audit(model, sample_records(2), methods=["gradient", "loo"], checks=["erasure"], **options)
    return report.examples["prediction"].to_pylist(), report.attributions["score"].to_numpy()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """`tuned` is the fine-tune, exact in half precision; `base` is what it started from."""
    home = tmp_path_factory.mktemp("forms")
    tiny.model(labels=LABELS).half().float().save_pretrained(home / "tuned")
    torch.manual_seed(5)
    transformers.AutoModelForMaskedLM.from_config(tiny.config()).save_pretrained(home / "base")
    for name in ("tuned", "base"):
        tiny.tokenizer().save_pretrained(home / name)
    return home


@pytest.fixture(scope="module")
def expected(home):
    return numbers(home / "tuned")


@pytest.fixture
def net(home):
    return transformers.AutoModelForSequenceClassification.from_pretrained(home / "tuned")


def prefixed(prefix, weights):
    return {prefix + name: tensor for name, tensor in weights.items()}


CLUTTER = {"args": argparse.Namespace(lr=0.1), "best": np.float64(0.9), "folder": Path("runs"), "epoch": 3}
BARE = {
    "model.pt": lambda w: w,
    "pytorch_model.bin": lambda w: w | {"bert.embeddings.position_ids": torch.arange(66)[None]},
    "nested.pt": lambda w: {"model_state_dict": w, "optimizer_state_dict": {"state": {}}, **CLUTTER},
    "parallel.pt": lambda w: {"model": prefixed("module.", w)},
    "compiled.pt": lambda w: prefixed("_orig_mod.", w),
    "lightning.ckpt": lambda w: {"state_dict": prefixed("model.", w) | {"loss.weight": torch.ones(3)}},
    "half.pt": lambda w: {name: tensor.half() for name, tensor in w.items()},
    "weights.safetensors": lambda w: w,
}


def assert_same(found, expected):
    assert found[0] == expected[0]
    np.testing.assert_array_equal(found[1], expected[1])


@pytest.mark.parametrize("name", BARE)
@pytest.mark.one_in(8)
def test_bare_weights_with_a_base(name, net, home, expected, tmp_path):
    (save_file if name.endswith("safetensors") else torch.save)(BARE[name](net.state_dict()), tmp_path / name)
    assert_same(numbers(tmp_path / name, base=home / "base", labels=LABELS), expected)


def test_bare_weights_with_a_config_beside_them(net, home, expected, tmp_path):
    shutil.copytree(home / "tuned", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(net.state_dict(), tmp_path / "model.pt")
    assert_same(numbers(tmp_path / "model.pt"), expected)
    assert_same(numbers(tmp_path), expected)


def test_shards_in_half_precision(net, expected, tmp_path):
    net.half().save_pretrained(tmp_path, max_shard_size="20KB")
    tiny.tokenizer().save_pretrained(tmp_path)
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    assert_same(numbers(tmp_path), expected)


def test_a_trainer_checkpoint_without_a_tokenizer(net, home, expected, tmp_path):
    folder = tmp_path / "checkpoint-500"
    net.save_pretrained(folder)
    assert_refused(cli("check", folder, SAMPLE_DATA, "--out", tmp_path / "out"), "no tokenizer", "--base")
    assert_same(numbers(folder, base=home / "base"), expected)
    tiny.tokenizer().save_pretrained(tmp_path)
    assert_same(numbers(folder), expected)


@pytest.mark.parametrize("family", ["bert", "distilbert", "roberta"])
@pytest.mark.one_in(3)
def test_a_lora_adapter_equals_its_merged_model(family, tmp_path):
    tiny.model(family).base_model.save_pretrained(tmp_path / "base")
    tiny.tokenizer(family).save_pretrained(tmp_path / "base")
    start = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "base", num_labels=3)
    targets = ["q_lin", "v_lin"] if family == "distilbert" else ["query", "value"]
    lora = peft.LoraConfig(task_type="SEQ_CLS", r=2, target_modules=targets, init_lora_weights=False)
    adapted = peft.get_peft_model(start, lora)
    adapted.save_pretrained(tmp_path / "adapter")
    merged = auditor.wrap(adapted.merge_and_unload(), tiny.tokenizer(family), labels=LABELS)
    found, expected = numbers(tmp_path / "adapter", labels=LABELS), numbers(merged)
    assert found[0] == expected[0]
    np.testing.assert_allclose(found[1], expected[1], atol=1e-4)


def refused(model, tmp_path, *words, options=()):
    assert_refused(cli("check", model, SAMPLE_DATA, "--out", tmp_path / "out", *options), *words)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda w: {k: v for k, v in w.items() if "classifier" not in k}, "no trained classification head"),
        (lambda w: {k: v for k, v in w.items() if "layer.1.output.dense" not in k}, "lacks"),
        (lambda w: w | {"bert.pooler.dense.bias": torch.zeros(7)}, "wrong shape"),
        (lambda w: w | {"bert.encoder.layer.3.output.dense.bias": torch.zeros(32)}, "no place"),
        (lambda w: {k.replace("classifier", "fc"): v for k, v in w.items()}, "--loader"),
        (lambda w: prefixed("model.", w) | {"fc.weight": torch.zeros(2, 3)}, "--loader"),
        (lambda w: {k: v for k, v in w.items() if "pooler" not in k}, "--task"),
        (lambda w: w | {"classifier.bias": torch.full((3,), torch.nan)}, "not finite"),
    ],
)
@pytest.mark.one_in(2)
def test_weights_that_do_not_fit_are_refused(damage, words, net, home, tmp_path):
    torch.save(damage(net.state_dict()), tmp_path / "model.pt")
    refused(tmp_path / "model.pt", tmp_path, words, options=["--base", home / "base"])


def test_a_model_with_no_head_or_a_generator_with_no_questions_is_refused(home, tmp_path):
    refused(home / "base", tmp_path, "no trained classification head")
    transformers.AutoModelForCausalLM.from_config(tiny.config("gpt2")).save_pretrained(tmp_path / "gpt")
    refused(tmp_path / "gpt", tmp_path, "generates text", "--text-field")


def test_bare_bert_weights_ask_for_a_base(net, tmp_path):
    torch.save(net.state_dict(), tmp_path / "model.pt")
    refused(tmp_path / "model.pt", tmp_path, "--base")


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_code_from_a_checkpoint_runs(home, tmp_path):
    marker = tmp_path / "ran"
    torch.save({"state_dict": Touches(marker)}, tmp_path / "model.pt")
    refused(tmp_path / "model.pt", tmp_path, "would run code")
    folder = shutil.copytree(home / "tuned", tmp_path / "custom")
    (folder / "own.py").write_text(f"open({str(marker)!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModelForSequenceClassification": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config))
    refused(folder, tmp_path, "code of its own")
    assert not marker.exists()


@pytest.mark.parametrize(
    ("write", "words"),
    [
        (lambda p, _: p.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"), "Git LFS"),
        (lambda p, _: p.write_text("<!DOCTYPE html><html>Not found"), "web page"),
        (lambda p, _: p.write_bytes(SAMPLE_MODEL.read_bytes()[:9000]), "truncated"),
        (lambda p, home: p.write_bytes((home / "tuned" / "model.safetensors").read_bytes()[:9000]), "truncated"),
        (lambda p, _: p.write_bytes(b""), "empty"),
        (lambda p, _: p.write_bytes(SAMPLE_DATA.read_bytes()), "not a PyTorch"),
        (lambda p, _: torch.save(um.Plain(), p), "pickled module"),
        (lambda p, _: torch.save([1, 2], p), "no model weights"),
        (lambda p, _: torch.jit.save(torch.jit.trace(torch.nn.Linear(2, 2), torch.ones(2)), p), "TorchScript"),
        (lambda p, _: None, "no model file"),
    ],
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_each_kind_of_bad_file_has_its_own_message(write, words, home, tmp_path):
    write(tmp_path / "model.pt", home)
    refused(tmp_path / "model.pt", tmp_path, words)


@pytest.mark.slow
def test_the_loader_offered_for_bare_weights_works_once_filled_in(tmp_path):
    torch.save({"epoch": 1, "state_dict": prefixed("module.", um.Plain(3).state_dict())}, tmp_path / "model.pt")
    command = ["check", tmp_path / "model.pt", SAMPLE_DATA, "--out", tmp_path / "out", "--examples", 2]
    run = cli(*command)
    assert_refused(run, "--loader", "emb.weight")
    (tmp_path / "my_code.py").write_text("from user_models import WORDS as word_ids, Plain as MyModel")
    (tmp_path / "loader.py").write_text(run.err[run.err.index("import torch") :].replace("(...)", "(3)"))
    assert cli(*command, "--loader", f"{tmp_path}/loader.py:load").code == 3
    assert auditor.Report.load(tmp_path / "out").run["model"]["labels"] == ["class0", "class1", "class2"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def other(path): pass", "no function 'load'"),
        ("def load(path):\n    return 1 / 0", "line 2"),
        ("def load(path):\n    return None", "auditor.wrap"),
        ("import sys\nsys.exit(1)", "SystemExit"),
        ("def load(", "SyntaxError"),
    ],
)
def test_a_broken_loader_is_bad_input(source, words, tmp_path):
    (tmp_path / "loader.py").write_text(source)
    refused(SAMPLE_MODEL, tmp_path, words, options=["--loader", f"{tmp_path}/loader.py:load"])
