"""`auditor.testing` on every kind of model and every method, and on some that break their promises."""

from functools import cache

import numpy as np
import pytest
import tiny
import torch
import user_models as um
from made_up import questions, ranker, retain, save_ranker, save_retain, stays
from support import SAMPLE_MODEL, sample_records

import auditor
from auditor.testing import check_method, check_model

TEXTS = [{"text": record["text"]} for record in sample_records(8)]
PAIRS = [{"context": record["text"], "question": "was it good"} for record in TEXTS]


def own(module):
    torch.manual_seed(0)
    return lambda _: (auditor.wrap(module(), str.split, lambda word: um.WORDS.get(word, 1)), TEXTS, {})


def transformer(family, head="classes", labels=("a", "b"), data=TEXTS, **options):
    return lambda _: (auditor.wrap(tiny.model(family, head, labels), tiny.tokenizer(family)), data, options)


def built_in(save, build, name, data):
    return lambda folder: (save(folder / "model.pt", build(name)), data, {})


KINDS = {
    "trained classifier": lambda _: (SAMPLE_MODEL, TEXTS, {}),
    **{
        module.__name__: own(module)
        for module in (um.Plain, um.ExpAndDivide, um.FixedBatch, um.OneAtATime, um.TwoEmbeddings)
    },
    **{family: transformer(family) for family in ("bert", "gpt2", "modernbert")},
    "pair": transformer("bert", data=PAIRS),
    "multi-label": transformer("bert", labels="abc", task="multi-label"),
    "score": transformer("bert", labels="s"),
    "entities": transformer("bert", "tokens", ("B-x", "O", "I-x")),
    "tags": transformer("bert", "tokens", ("noun", "verb")),
    "span": transformer("bert", "span", data=PAIRS),
    **{name: built_in(save_ranker, ranker, name, questions(2)) for name in ("oarnn", "iarnn-word", "iarnn-gate")},
    **{name: built_in(save_retain, retain, name, stays(6)) for name in ("retain", "ua-plus")},
}
OF_ANY_MODEL = ["attention", "gradient", "gradient-norm", "integrated-gradients", "loo", "shap", "random"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.one_in(2)
def test_every_kind_of_model_keeps_the_contract(kind, tmp_path):
    model, data, options = KINDS[kind](tmp_path)
    check_model(model, data, **options)


@pytest.mark.parametrize("kind", ["trained classifier", "span", "iarnn-word", "ua-plus"])
@pytest.mark.parametrize("method", OF_ANY_MODEL)
@pytest.mark.one_in(3)
def test_every_method_keeps_the_contract(method, kind, tmp_path):
    model, data, options = KINDS[kind](tmp_path)
    check_method(method, model, data[:3], **options)


@pytest.mark.parametrize("method", OF_ANY_MODEL)
def test_every_method_finds_the_one_cause(method):
    check_method(method)


@pytest.mark.parametrize("method", ["rollout", "attention-gradient", "attention:2.1"])
def test_the_methods_of_a_transformer_keep_the_contract(method):
    check_method(method, *KINDS["bert"](None)[:2])


@cache
def bert():
    return tiny.model()


def served(record):
    return bert()(**tiny.tokenizer()(record.text, return_tensors="pt")).logits.softmax(-1)


def test_a_loader_is_compared_with_what_is_served():
    check_model(auditor.wrap(bert(), tiny.tokenizer()), TEXTS, served)
    with pytest.raises(AssertionError, match="not the served one"):
        check_model(auditor.wrap(tiny.model(seed=1), tiny.tokenizer()), TEXTS, served)


def test_a_loader_that_leaves_a_layer_at_random_is_caught(tmp_path):
    (tmp_path / "loader.py").write_text(
        "import auditor, user_models\n"
        "def load(path):\n"
        "    return auditor.wrap(user_models.Plain(), str.split, lambda w: user_models.WORDS.get(w, 1))"
    )
    with pytest.raises(AssertionError, match="Two loads"):
        check_model("model.pt", TEXTS, loader=f"{tmp_path}/loader.py:load")


def test_a_false_gradient_is_caught():
    class Reversed(um.Plain):
        def forward(self, ids):
            output = super().forward(ids)
            output = 20 * (output[0] if isinstance(output, tuple) else output)
            return 2 * output.detach() - output

    with pytest.raises(AssertionError, match="gradient"):
        check_model(*own(Reversed)(None)[:2])


def drops(model, example):
    values = model.target(example, ~np.eye(len(example.units) + 1, len(example.units), dtype=bool))
    return values[-1] - values[:-1]


def overwrites(model, example):
    scores = drops(model, example)
    example.inputs["input_ids"][0] = 8
    return scores


BROKEN = {
    "ranks '": (lambda model, example: -drops(model, example), True),
    "signed=True": (drops, False),
    "a second time": (lambda model, example: np.random.default_rng().random(len(example.units)), False),
    "an example's inputs": (overwrites, True),
    "not finite": (lambda model, example: drops(model, example) * np.nan, True),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_method_is_caught(fault):
    function, signed = BROKEN[fault]
    with pytest.raises(AssertionError, match=fault):
        check_method(auditor.method("mine", signed=signed)(function))
