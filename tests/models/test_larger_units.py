"""`--units` for classifiers."""

import numpy as np
import pytest
import tiny
import torch

import auditor

SENTENCES = ["The soup was good.", "The staff were rude!", "We had a table.", "It was cold."]
TEXT = f"{SENTENCES[0]} {SENTENCES[1]}\n\n{SENTENCES[2]} {SENTENCES[3]}"


def logits(texts, net=tiny.model(num_hidden_layers=1), tokenizer=tiny.tokenizer()):  # noqa: B008
    with torch.no_grad():
        return torch.cat([net(**tokenizer(text, return_tensors="pt")).logits for text in texts]).numpy()


@pytest.mark.parametrize(("units", "parts"), [("sentence", SENTENCES), ("document", TEXT.split("\n\n"))])
@pytest.mark.parametrize("is_function", [False, True])
@pytest.mark.one_in(3)
def test_leave_one_out_takes_out_a_whole_sentence_or_paragraph(units, parts, is_function):
    model = (
        auditor.wrap_predict(logits) if is_function else auditor.wrap(tiny.model(num_hidden_layers=1), tiny.tokenizer())
    )
    report = auditor.audit(model, [{"text": TEXT}], units=units, require="loo", methods="loo", checks="erasure")
    found = [each for each in report.attributions.to_pylist() if each["method"] == "loo"]
    odds = np.diff(logits([TEXT, *(TEXT.replace(part, "") for part in parts)]))[:, 0]
    assert [each["text"] for each in found] == parts and report.run["terms"]["nouns"]["unit"] == units
    np.testing.assert_allclose([each["score"] for each in found], np.sign(odds[0]) * (odds[0] - odds[1:]), atol=1e-4)


def test_attention_is_summed_over_each_sentence():
    model = auditor.wrap(tiny.model(), tiny.tokenizer())
    words, sentences = (auditor.Explainer(model, "attention", units=units)(TEXT) for units in ("word", "sentence"))
    inside = [[unit.start <= word.start < unit.end for word in words.units] for unit in sentences.units]
    np.testing.assert_allclose(sentences.scores, inside @ words.scores, atol=1e-6)


def test_a_tagger_needs_words():
    tagger = auditor.wrap(tiny.model("bert", "tokens", ("noun", "verb")), tiny.tokenizer())
    with pytest.raises(auditor.AuditError, match="--units word"):
        auditor.audit(tagger, [{"text": TEXT}], units="sentence")
