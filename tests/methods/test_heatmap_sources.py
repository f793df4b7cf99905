"""The heatmaps of shap, LIME and Captum, as those libraries return them, and tables of words."""

import os
import re
from contextlib import chdir

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from planted import IDS, Planted, texts, wrapped
from support import ROOT, audited, rows, sample_records, scores

import auditor
from auditor._data import Fields, open_dataset
from auditor._data.heatmaps import read_heatmaps
from auditor._util.errors import AuditError

os.environ["NUMBA_DISABLE_JIT"] = "1"  # compiling shap's loops takes far longer than running them here
(EXAMPLE,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "heatmaps.md").read_text(), re.DOTALL)
QUICK = {"methods": ["custom"], "checks": ["erasure"], "examples": "all"}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """What the example in the docs leaves behind."""
    records = [record for record in sample_records() if len(record["text"]) < 70]
    names = {"train_texts": [r["text"] for r in records] * 20, "train_labels": [r["label"] for r in records] * 20}
    names["texts"] = list(dict.fromkeys(names["train_texts"]))[:32]
    with chdir(tmp_path_factory.mktemp("example")):
        exec(EXAMPLE, names)
    return names


def audit(example, heatmaps, predict=None, data=None):
    model = auditor.wrap_predict(predict or example["predict"])
    return auditor.audit(model, data or example["texts"], attributions=heatmaps, **QUICK)


def by_word(report, method, row):
    return {entry["text"]: entry["score"] for entry in rows(report.attributions, method=method, row=row)}


def test_the_example_shows_each_librarys_own_scores_for_the_predicted_class(example):
    report, heatmaps = example["report"], example["heatmaps"]
    assert len(EXAMPLE.splitlines()) < 15
    assert (report.verdict, report.run["policy"]["require"]) == ("pass", ["shap", "lime"])
    assert {each["prediction"] for each in audited(report)} == {"negative", "positive"}
    for each in audited(report):
        row, predicted = each["row"], int(each["prediction"] == "positive")
        lime = {word: weight * (1 if predicted else -1) for word, weight in heatmaps["lime"][row - 1].as_list()}
        found = by_word(report, "lime", row)
        if not any("'" in word for word in found):
            assert {word: score for word, score in found.items() if score} == pytest.approx(lime)
            own = heatmaps["shap"].values[row - 1][:, predicted]
            words = [e["score"] for e in rows(report.attributions, method="shap", row=row) if e["text"].isalnum()]
            assert words == pytest.approx(own.tolist())


def test_a_slice_and_a_sample_in_another_order_give_the_same_heatmaps(example):
    explanation, data = example["heatmaps"]["shap"], example["texts"][:6]
    report = audit(example, {"a": explanation[:6, :, 0], "b": [explanation[n] for n in (5, 2, 3)]}, data=data)
    assert sorted(each["row"] for each in audited(report)) == [3, 4, 6]
    for row in (3, 4, 6):
        assert scores(report, "a", row) == pytest.approx(scores(report, "b", row), abs=1e-9)


def test_shap_on_a_bag_of_words_is_known_by_its_output(example):
    import shap

    vectorizer, classifier = example["predict"].__self__
    features = vectorizer.transform(example["texts"])
    explainer = shap.LinearExplainer(classifier, features, feature_names=vectorizer.get_feature_names_out())
    report = audit(example, explainer(features))
    assert report.verdict == "pass" and any("rises with positive" in note for note in report.run["notes"])


@pytest.mark.parametrize("library", ["shap", "lime"])
def test_explanations_of_another_model_or_other_texts_are_refused(example, library):
    def other(texts):
        return example["predict"](texts) * 0.6 + 0.2

    with pytest.raises(AuditError, match=r"another checkpoint.*other probabilities"):
        audit(example, example["heatmaps"][library], other)
    with pytest.raises(AuditError, match="cannot be found in the texts"):
        audit(example, example["heatmaps"][library], data=texts(32))


def test_captums_scores_in_every_form():
    from captum.attr import LayerIntegratedGradients
    from captum.attr._utils.visualization import VisualizationDataRecord

    net, data = Planted(), [*texts(2, length=3), *texts(2, length=5, seed=1)]
    tokens = [record["text"].split() for record in data]
    method = LayerIntegratedGradients(lambda ids: net(ids)[0], net.embedding)
    wide = [method.attribute(torch.tensor([[IDS[word] for word in own]]), n_steps=4) for own in tokens]
    summed = [each.sum(-1)[0] for each in wide]
    sources = {
        "tensors": summed,
        "padded": torch.nn.utils.rnn.pad_sequence(summed, batch_first=True),
        "pairs": list(zip(tokens, summed, strict=True)),
        "zipped": [list(zip(*pair, strict=True)) for pair in zip(tokens, summed, strict=True)],
        "dicts": [{"tokens": t, "scores": s} for t, s in zip(tokens, summed, strict=True)],
        "records": [VisualizationDataRecord(s, 0, "?", 0, 1, 0, t, 0) for t, s in zip(tokens, summed, strict=True)],
    }
    report = auditor.audit(wrapped(), data, attributions=sources, **QUICK)
    for each in audited(report):
        for name in sources:
            sign = -1 if name == "records" and each["prediction"] == "0" else 1  # only they state the class
            assert scores(report, name, each["row"]) == pytest.approx(sign * summed[each["row"] - 1].numpy())
    for heatmaps, words in ((summed[::-1], "reads it as"), (wide, "as many classes"), (summed * 2, "the data has 4")):
        with pytest.raises(AuditError, match=words):
            auditor.audit(wrapped(), data, attributions=heatmaps, **QUICK)


def covered(source, *records):
    """Each span's characters, with its score."""
    (first, *_), dataset = records, open_dataset(records, Fields())
    own = (first,) if isinstance(first, str) else tuple(first.values())
    return [(own[span.segment][span.start : span.end], span.score) for span in read_heatmaps(source, dataset).by_row[1]]


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ("[CLS] a naive [UNK] , isn ' t un ##fair [SEP] [PAD]", "- A naïve 🙂 , isn ' t un fair - -"),
        ("<s> A ĠnaÃ¯ve ĠðŁ ĻĤ , Ġisn 't Ġun fair </s>", "- A naïve 🙂 🙂 , isn 't un fair -"),
        ("▁A ▁naïve ▁ <0xF0> <0x9F> <0x99> <0x82> , ▁isn't ▁unfair", "A naïve - 🙂 🙂 🙂 🙂 , isn't unfair"),
        ("a <unk> <unk> , isn't un@@ fair", "A naïve 🙂 , isn't un fair"),
        ("[CLS] a nai ##ve [SEP]", "- A naï ve -"),
        ("unfair isn naive", "unfair isn naïve"),
    ],
)
def test_each_tokenizers_pieces_find_their_characters(tokens, expected):
    found = covered([(tokens.split(), range(len(tokens.split())))], "A naïve 🙂, isn't unfair")
    assert found == [(piece, number) for number, piece in enumerate(expected.split()) if piece != "-"]


def test_tokens_of_a_pair_in_either_order():
    record, tokens = (
        {"context": "Ann did it", "question": "who did"},
        ["[CLS]", "who", "did", "[SEP]", "ann", "did", "it", "[SEP]"],
    )
    spans = read_heatmaps([(tokens, range(8))], open_dataset([record], Fields())).by_row[1]
    assert [(span.segment, span.start, span.score) for span in spans] == [
        (1, 0, 1),
        (1, 4, 2),
        (0, 0, 4),
        (0, 4, 5),
        (0, 8, 6),
    ]


def test_a_table_of_words_in_any_container(tmp_path):
    text = "Good food, so good: into good, in to go"
    lines = [{"row": 1, "word": word, "score": score} for word, score in (("into", 3), ("good", 1), ("Good", 2))]
    frame = pd.DataFrame(lines)
    frame.to_csv(tmp_path / "words.csv", index=False)
    by_word = [{line["word"]: line["score"] for line in lines}]
    for source in (lines, frame, pa.Table.from_pylist(lines), frame.to_dict("list"), tmp_path / "words.csv", by_word):
        assert covered(source, text) == [("into", 3), ("good", 1), ("good", 1), ("Good", 2)]
    in_order = [{"row": 1, "word": word, "score": number} for number, word in enumerate(["so", "so", "good"])]
    assert covered(in_order, "So so good") == [("So", 0), ("so", 1), ("good", 2)]
    spelled = [line | {"class": name} for line, name in zip(in_order, ("pos", "Pos", "POS"), strict=True)]
    assert covered(spelled, "So so good") == covered(in_order, "So so good")


DATA = texts(4, length=3)
WORDS = [{"row": row, "word": w, "score": 1} for row, each in enumerate(DATA, 1) for w in each["text"].split()]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ([line | {"row": line["row"] + 1} for line in WORDS], "Subtract 1"),
        ([line | {"row": line["row"] - 1} for line in WORDS], "add 1"),
        ([line | {"word": "secret"} for line in WORDS], "4 of its 4 heatmaps"),
        ([line | {"class": None if number else "good"} for number, line in enumerate(WORDS)], "only some entries"),
        ([{"word": "good", "score": 1}], "column named 'row'"),
        ([(["good", "bad"], [1])], "for 2 tokens"),
        ([np.array([1, np.nan])], "finite numbers"),
        ([None], "item 1 is a NoneType"),
        (7, "is a int"),
    ],
)
def test_what_does_not_fit_is_refused(source, words):
    with pytest.raises(AuditError, match=words) as raised:
        read_heatmaps(source, open_dataset(DATA, Fields()))
    assert "secret" not in str(raised.value)


def test_a_series_takes_an_array_of_steps_by_variables():
    dataset = open_dataset([{"series": [[1, 2], [3, 4], [5, 6]]}], Fields())
    spans = read_heatmaps([np.arange(6).reshape(3, 2)], dataset).by_row[1]
    assert [(span.start, span.segment, span.score) for span in spans] == [(n // 2, n % 2, n) for n in range(6)]
    with pytest.raises(AuditError, match="steps and variables"):
        read_heatmaps([np.ones((2, 3))], dataset)
