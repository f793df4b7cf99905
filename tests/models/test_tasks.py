"""Pairs, tags, answer spans, scores and multi-label outputs, against plain transformers."""

import numpy as np
import pytest
import tiny
import torch
from support import audited, rows, sample_records, scores, skipped_methods

import auditor

TEXTS = [record["text"] for record in sample_records(6)]
TAGS = ("O", "B-FOOD", "I-FOOD", "B-STAFF", "I-STAFF")


def encoded(*texts):
    return tiny.tokenizer()(*texts, return_tensors="pt", return_offsets_mapping=True)


@torch.no_grad()
def run(net, inputs, masked=()):
    ids = inputs.input_ids.clone()
    ids[0, list(masked)] = tiny.tokenizer().mask_token_id
    return net(input_ids=ids, token_type_ids=inputs.token_type_ids)


def tokens_in(inputs, start, end, sequence=0):
    offsets = inputs.offset_mapping[0].tolist()
    return [at for at, (a, b) in enumerate(offsets) if inputs.sequence_ids()[at] == sequence and start <= a < b <= end]


def complete(folder, records, **options):
    report = auditor.audit(folder, records, **options)
    assert not skipped_methods(report)
    assert audited(report)
    return report


def test_pairs_have_units_in_both_texts(tmp_path):
    net = tiny.saved(tmp_path, labels=("entailment", "neutral", "contradiction"))
    report = complete(tmp_path, [{"premise": a, "hypothesis": b} for a, b in zip(TEXTS[:2], TEXTS[2:], strict=False)])
    for example in audited(report):
        texts = (example["text"], example["pair"])
        probabilities = run(net, encoded(*texts)).logits[0].double().softmax(-1)
        assert example["prediction"] == net.config.id2label[int(probabilities.argmax())]
        last = rows(report.attributions, row=example["row"], method="loo")[-1]
        assert (last["segment"], last["text"]) == (1, texts[1][last["start"] :])
        without = run(net, encoded(texts[0], texts[1][: last["start"]])).logits[0].double().softmax(-1)
        fall = probabilities.max().logit() - without[probabilities.argmax()].logit()
        assert last["score"] == pytest.approx(fall.item(), abs=1e-3)


def test_an_entity_is_explained_by_the_chance_that_all_its_tags_hold(tmp_path):
    net = tiny.saved(tmp_path, head="tokens", labels=TAGS)
    report = complete(tmp_path, [{"text": text} for text in TEXTS[:3]])
    assert report.run["used"]["hide"] == "mask"
    for example in audited(report):
        inputs = encoded(example["text"])
        words = rows(report.attributions, row=example["row"], method="loo")
        entity = [w for w in words if example["target_start"] <= w["start"] < example["target_end"]]
        firsts = [tokens_in(inputs, word["start"], word["end"])[0] for word in entity]
        tags = run(net, inputs).logits[0, firsts].argmax(-1)
        assert example["prediction"] == TAGS[tags[0]] != "O"
        masks = [[], *(tokens_in(inputs, word["start"], word["end"]) for word in words)]
        odds = [run(net, inputs, m).logits[0].double().softmax(-1)[firsts, tags].prod().logit().item() for m in masks]
        np.testing.assert_allclose([word["score"] for word in words], odds[0] - np.array(odds[1:]), atol=1e-3)
    with pytest.raises(auditor.AuditError, match="--hide mask"):
        auditor.audit(tmp_path, [{"text": TEXTS[0]}], hide="delete")


def test_tags_that_are_not_bio_explain_one_word(tmp_path):
    net = tiny.saved(tmp_path, head="tokens", labels=("NOUN", "VERB", "OTHER"))
    for example in audited(complete(tmp_path, [{"text": text} for text in TEXTS[:2]])):
        inputs = encoded(example["text"])
        first = tokens_in(inputs, example["target_start"], example["target_end"])[0]
        assert example["probability"] == pytest.approx(
            run(net, inputs).logits[0, first].softmax(-1).max().item(), abs=1e-4
        )


def test_texts_with_no_entity_are_skipped_and_counted(tmp_path):
    net = tiny.model(head="tokens", labels=TAGS)
    net.classifier.bias.data[0] = 100
    with pytest.raises(auditor.AuditError, match="6: the model predicts no entity"):
        auditor.audit(auditor.wrap(net, tiny.tokenizer()), [{"text": text} for text in TEXTS])


@pytest.mark.parametrize("fields", [{}, {"text_field": "question", "pair_field": "context"}])
def test_the_predicted_answer_is_the_best_span_of_the_context(tmp_path, fields):
    net = tiny.saved(tmp_path, head="span")
    report = complete(tmp_path, [{"question": "was the soup good", "context": text} for text in TEXTS[:3]], **fields)
    for example in audited(report):
        context = example["pair" if fields else "text"]
        inputs = encoded("was the soup good", context)
        output, inside = run(net, inputs), tokens_in(inputs, 0, len(context), sequence=1)
        starts, ends = output.start_logits[0].softmax(-1), output.end_logits[0].softmax(-1)
        best, first, last = max((starts[a] * ends[b], a, b) for a in inside for b in inside if a <= b < a + 30)
        assert example["probability"] == pytest.approx(best.item(), abs=1e-4)
        assert example["prediction"] == context[example["target_start"] : example["target_end"]]
        assert context[inputs.offset_mapping[0, first, 0] : inputs.offset_mapping[0, last, 1]] in example["prediction"]


@pytest.mark.slow
def test_a_score_is_measured_in_spreads_whatever_its_scale(tmp_path):
    net = tiny.saved(tmp_path, labels=("score",))
    records = [{"text": text} for text in TEXTS]
    complete(tmp_path, records, examples=2)
    report = auditor.audit(tmp_path, records, methods=["loo"], checks=["erasure"])
    own = {text: run(net, encoded(text)).logits.item() for text in TEXTS}
    for example in audited(report):
        assert float(example["prediction"]) == pytest.approx(own[example["text"]], abs=1e-4)
        assert example["probability"] is None
    assert report.run["used"]["score_spread"] == pytest.approx(np.std(list(own.values())), rel=1e-3)
    net.classifier.weight.data *= 50
    scaled = auditor.audit(auditor.wrap(net, tiny.tokenizer()), records, methods=["loo"], checks=["erasure"])
    np.testing.assert_allclose(scores(scaled, "loo", 1), scores(report, "loo", 1), atol=1e-3)


@pytest.mark.parametrize("told_by", ["config", "data"])
def test_multi_label_explains_the_most_probable_label_on_its_own(tmp_path, told_by):
    stated = {"problem_type": "multi_label_classification"} if told_by == "config" else {}
    net = tiny.saved(tmp_path, labels=("food", "staff", "price"), **stated)
    labels = {} if stated else {"label": ["food", "staff"]}
    for example in audited(complete(tmp_path, [{"text": text, **labels} for text in TEXTS[:2]])):
        chances = run(net, encoded(example["text"])).logits[0].sigmoid()
        assert example["prediction"] == net.config.id2label[int(chances.argmax())]
        assert example["probability"] == pytest.approx(chances.max().item(), abs=1e-4)


@pytest.mark.slow
def test_an_untrained_scorer_does_not_pass_where_labels_expose_it():
    net = tiny.model(labels=("score",), initializer_range=0.1)
    records = [{"text": record["text"], "label": 1 + number % 5} for number, record in enumerate(sample_records(32))]
    options = {"require": ["loo"], "methods": ["loo"], "checks": ["erasure"]}
    exposed = auditor.audit(auditor.wrap(net, tiny.tokenizer()), records, **options)
    assert exposed.verdict == "inconclusive" and "looks untrained" in rows(exposed.summary, required=True)[0]["reason"]

    for record in records:  # the same scores, now following labels on a far larger scale
        record["label"] = 1000 * run(net, encoded(record["text"])).logits.item()
    assert auditor.audit(auditor.wrap(net, tiny.tokenizer()), records, **options).verdict == "pass"
