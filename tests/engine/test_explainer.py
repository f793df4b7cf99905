"""`auditor.Explainer`."""

import gc
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import made_up
import numpy as np
import pytest
import tiny
import torch
from planted import IDS, Planted, texts, wrapped
from support import SAMPLE_MODEL, audited, sample_records, scores
from torch import nn

import auditor
from auditor import AuditError, Explainer

TEXTS = [record["text"] for record in sample_records(6)]


def small_bert(**options):
    return tiny.model(num_hidden_layers=1, **options)


def plainly(net, *text):
    with torch.no_grad():
        return float(net(**tiny.tokenizer()(*text, return_tensors="pt")).logits.float().softmax(-1).max())


stands_for_fitted = replace(auditor.method("ones")(lambda _, each: np.ones(len(each.units))), accept=lambda model: None)


@pytest.fixture(scope="module")
def sample():
    return Explainer(SAMPLE_MODEL, "shap")


def test_its_scores_are_those_that_an_audit_tests(sample, sample_report):
    examples = audited(sample_report)[:6]
    for example, result in zip(examples, sample([each["text"] for each in examples]), strict=True):
        assert (result.prediction, result.probability) == (example["prediction"], pytest.approx(example["probability"]))
        assert result.scores == pytest.approx(scores(sample_report, "shap", example["row"]), abs=1e-4)


def test_no_input_breaks_another_or_vanishes(sample):
    results = sample(["the soup", "", "tender", None, "the soup", {"text": "the  soup"}, object(), ("a", "b")])
    assert [len(each.scores) for each in results] == [len(each.units) for each in results] == [2, 0, 1, 0, 2, 2, 0, 0]
    assert [each.skipped for each in results[1::2]][:3] == ["it has no text", "it has no text", None]
    assert results[5].units[1].start == 5 and "pair" in results[7].skipped and "not a text" in repr(results[6])
    results[0].scores[:] = 0
    assert results[4].scores == pytest.approx(sample("the soup").scores, abs=1e-5) and sample([]) == []
    assert json.loads(json.dumps(results[2].to_dict()))["units"][0]["text"] == "tender"
    with pytest.raises(AuditError, match="several inputs as a list"):
        sample(("the soup", "the lamb"))


def test_a_notebook_gets_text_as_text_and_sees_a_cut():
    result = Explainer(SAMPLE_MODEL, "loo", max_length=4)("stale <script> & $x$ </div> soup")
    page = result._repr_html_()
    assert result.truncated and "truncated=True" in repr(result) and "cut short" in page
    assert "<script" not in page and "&lt;/div&gt; soup" in page and page.count("background:rgba") == 4


def test_a_failure_of_the_model_costs_one_input():
    def output(value, ids):
        return value / (ids != IDS["spam"]).all(1)

    results = Explainer(wrapped({"good": (6, 4)}, output), "loo")(["w1 good w2", "w1 spam w2", "w3 w4 good"])
    assert [each.skipped for each in results] == [None, "the model's output for it is not finite", None]


def test_pairs_and_questions_are_read_in_the_models_order():
    net = small_bert()
    explainer = Explainer(auditor.wrap(net, tiny.tokenizer()), "attention", explain="first")
    pair, record, single = explainer([TEXTS[:2], {"hypothesis": TEXTS[1], "premise": TEXTS[0]}, TEXTS[0]])
    assert pair.probability == record.probability == pytest.approx(plainly(net, *TEXTS[:2]), abs=1e-5)
    assert single.probability == pytest.approx(plainly(net, TEXTS[0]), abs=1e-5) and pair.units == single.units

    reader = Explainer(auditor.wrap(small_bert(head="span"), tiny.tokenizer()), "attention")
    as_tuple, as_dict = reader(("the soup", TEXTS[0])), reader({"context": TEXTS[0], "question": "the soup"})
    assert as_tuple.to_dict() == as_dict.to_dict() and as_dict.prediction == TEXTS[0][slice(*as_dict.span)]


def test_a_model_with_columns_takes_dicts():
    model = wrapped(call=lambda net, ids, rating: net(ids)[0] + rating, columns=["rating"])
    explainer, records = Explainer(model, "loo"), texts(2)
    high, low, empty = explainer([records[0] | {"rating": rating} for rating in (9, -9, None)])
    assert (high.prediction, low.prediction) == ("1", "0") and "empty" in empty.skipped
    with pytest.raises(AuditError, match="as a dict"):
        explainer("w1 good")


def test_a_function_is_explained_in_its_own_units_or_in_an_audits():
    model = auditor.wrap_predict(
        lambda given: [3.0 * text.count("good") + len(text) / 100 for text in given], task="score"
    )
    result = Explainer(model, "loo")(["w1 good w2", "w3 w4"])[0]
    assert result.prediction == pytest.approx(3.1) and result.scores == pytest.approx([0.03, 3.05, 0.03])
    report = auditor.audit(model, records := texts(6, length=3), methods="loo", checks="erasure")
    assert Explainer(model, "loo", data=records)(records[1]).scores == pytest.approx(scores(report, "loo", 2))


def test_a_time_series_is_an_array_or_a_record():
    class Sums(nn.Module):
        def __init__(self):
            super().__init__()
            self.weights = nn.Parameter(torch.tensor([1.0, 2, 3]))

        def forward(self, x):
            return x.sum(1) @ self.weights

    explainer = Explainer(auditor.wrap_series(Sums(), task="score", variables=made_up.VARIABLES), "loo")
    series = np.array([[1, np.nan, 1], [2, 1, -1]])
    alone, (listed, record) = explainer(series), explainer([series, {"series": series.tolist()}])
    assert alone.scores.tolist() == listed.scores.tolist() == record.scores.tolist() == pytest.approx([1, 2, 2, 3, -3])
    assert alone._repr_html_().count("<td") == 6
    with pytest.raises(AuditError, match="other variables"):
        explainer(np.ones((2, 4)))


def train_a_step(net):
    net(torch.tensor([[0, 9, 12, 2]])).logits[0, 0].backward()
    torch.optim.SGD(net.parameters(), lr=0.05).step()


CHANGES = (
    train_a_step,
    lambda net: net.load_state_dict(small_bert(seed=1, intermediate_size=2048).state_dict()),
    lambda net: net.bert.encoder.layer[0].intermediate.dense.weight.data.neg_(),
)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_it_answers_from_the_weights_as_they_are_now(monkeypatch, dtype):
    monkeypatch.setattr("auditor._hooks.fast_linear.is_faster_here", torch.backends.mkldnn.is_available)
    net, twin = small_bert(intermediate_size=2048).to(dtype), small_bert(intermediate_size=2048)
    explainer = Explainer(auditor.wrap(net, tiny.tokenizer()), "attention")
    text = " ".join(TEXTS[:3])
    seen = [explainer(text).probability]
    for change in CHANGES:
        change(net)
        twin.load_state_dict(net.state_dict())
        seen.append(explainer(text).probability)
        assert seen[-1] == pytest.approx(plainly(twin, text), abs=1e-5) and seen[-1] != seen[-2]


def test_a_fitted_heatmap_is_refused_for_changed_weights_until_they_are_put_back():
    net = small_bert(intermediate_size=2048)
    first = {name: tensor.clone() for name, tensor in net.state_dict().items()}
    explainer = Explainer(auditor.wrap(net, tiny.tokenizer()), stands_for_fitted)
    for change in (*CHANGES, lambda net: net.get_input_embeddings().weight.data[7, 3].add_(1)):
        assert explainer(TEXTS[0]).skipped is None and not explainer.weights_changed
        change(net)
        with pytest.raises(AuditError, match="weights have changed"):
            explainer(TEXTS[0])
        net.load_state_dict(first)


def test_threads_get_the_answers_of_one_while_another_serves_the_module():
    net, tokenizer, done = small_bert(), tiny.tokenizer.__wrapped__(), threading.Event()
    explainer = Explainer(auditor.wrap(net, tokenizer), "gradient")
    alone = [explainer(text).scores.tolist() for text in TEXTS]

    @torch.no_grad()
    def answer():
        return net(**tokenizer(TEXTS, padding=True, truncation=True, max_length=9, return_tensors="pt")).logits

    def serve(expected):
        while not done.is_set():
            assert torch.equal(answer(), expected)

    with ThreadPoolExecutor(4) as threads:
        served = threads.submit(serve, answer())
        try:
            assert [each.scores.tolist() for each in threads.map(explainer, TEXTS * 2)] == alone * 2
        finally:
            done.set()
    assert served.result() is None and all(each.requires_grad for each in net.parameters())


def test_calls_leave_nothing_behind():
    explainer = Explainer(auditor.wrap(Planted(), str.split, IDS), "loo")

    def objects_after(seed):
        for record in texts(30, seed=seed):
            explainer(record)
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(0)
    assert objects_after(1) - before < 30


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "takes one method"),
        ({"method": "shapp"}, "Did you mean 'shap'"),
        ({"method": "rollout"}, "no self-attention layers"),
        ({"method": "loo", "examples": 3}, "option of an audit"),
        ({"method": "loo", "target": "positiv"}, "Did you mean 'positive'"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(AuditError, match=words):
        Explainer(SAMPLE_MODEL, **options)("the soup")
