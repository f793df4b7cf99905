"""`auditor.wrap_predict`, against closed forms and scikit-learn."""

import re

import numpy as np
import pytest
import torch
from scipy.special import expit
from support import assert_refused, audited, cli, rows, sample_records, scores, skipped_methods, write_jsonl

import auditor

WEIGHTS = {"good": 3.0, "bad": -2.5, "film": 0.25, "not": -0.75}
RECORDS = [{"text": text} for text in ("a good film", "Not a bad,bad film!", "so good,\nso very good", "bad (film)")]


def logit(text):
    return 0.1 + sum(WEIGHTS.get(word, 0) for word in re.findall(r"\w+", text.lower()))


def logits(texts):
    return np.array([logit(text) for text in texts])


def probabilities(texts):
    return np.stack([expit(-logits(texts)), expit(logits(texts))], 1)


def audit(predict, data=RECORDS, methods="loo", wrapping=None, **options):
    model = auditor.wrap_predict(predict, **{"labels": ["no", "yes"]} | (wrapping or {}))
    return auditor.audit(model, data, **{"methods": methods, "require": "loo", "checks": "erasure"} | options)


def assert_exact(report, methods=("loo",), tolerance=1e-5):
    assert len(audited(report)) == len(RECORDS)
    for example in audited(report):
        whole = logit(example["text"])
        assert example["probability"] == pytest.approx(expit(abs(whole)), abs=tolerance)
        for method in methods:
            words = [unit["text"].lower() for unit in rows(report.attributions, method=method, row=example["row"])]
            expected = [WEIGHTS.get(word, 0) * np.sign(whole) for word in words]
            assert scores(report, method, example["row"]) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    "predict",
    [
        probabilities,
        logits,
        lambda texts: probabilities(texts).tolist(),
        lambda texts: list(torch.tensor(probabilities(texts)).float()),
        lambda texts: np.log(probabilities(texts)).squeeze(),
        lambda texts: 100 * probabilities(texts),
    ],
)
def test_any_form_of_output_gives_the_true_values(predict):
    assert_exact(audit(predict, methods="loo,shap"), ("loo", "shap"))


def test_one_column_between_0_and_1_must_be_named():
    with pytest.raises(auditor.AuditError, match='output="probabilities"'):
        audit(lambda texts: expit(logits(texts)))
    assert_exact(audit(lambda texts: expit(logits(texts)), wrapping={"output": "probabilities"}))


def recording(predict):
    def recorded(*texts):
        recorded.calls.append(texts[0] if len(texts) == 1 else list(zip(*texts, strict=True)))
        return predict(*texts)

    recorded.calls = []
    return recorded


def test_words_are_taken_out_of_the_text_itself():
    predict = recording(lambda texts: logits(texts) + 2)
    audit(predict, [{"text": " bad,good film\nends. "}, {"text": "不好看 é\0"}])
    seen = {text for call in predict.calls for text in call}
    assert {" bad,good film\nends. ", " bad good film\nends. ", " bad, film\nends. ", " bad,good\nends. "} <= seen
    assert {"不好看 é\0", "不看 é\0", ""} <= seen


def test_a_mask_stands_in_a_words_place():
    predict = recording(logits)
    assert_exact(audit(predict, wrapping={"mask": "UNK"}, hide="mask"))
    assert "Not a bad UNK bad film!" in {text for call in predict.calls for text in call}
    with pytest.raises(auditor.AuditError, match="mask="):
        audit(logits, hide="mask")


def test_texts_of_any_length_share_calls_which_are_capped_and_counted():
    predict = recording(probabilities)
    report = audit(predict, wrapping={"batch_size": 12})
    stages = report.run["stages"]
    assert max(map(len, predict.calls)) == 12
    assert stages["loo"]["passes"] <= -(-stages["loo"]["rows"] // 12) + 1  # the first example is timed alone
    counted = report.run["model"]["calls_at_load"] + sum(stage.get("passes", 0) for stage in stages.values())
    assert len(predict.calls) - counted in (1, 2)  # the last look at the model, and the timing of a call


def test_pairs_come_as_tuples_or_as_two_lists():
    data = [{"premise": each["text"], "hypothesis": "not good"} for each in RECORDS]
    one = audit(lambda pairs: [logit(first) + 2 * logit(second) for first, second in pairs], data)
    two = audit(lambda first, second: logits(first) + 2 * logits(second), data)
    assert scores(one, "loo", 1) == pytest.approx([0, 3, 0.25, -1.5, 6])
    assert one.attributions.equals(two.attributions)
    with pytest.raises(auditor.AuditError, match="--text-field"):
        audit(logits, data)


def refusing(is_bad):
    def predict(texts):
        if is_bad(texts):
            raise ValueError("refused")
        return logits(texts)

    return predict


@pytest.mark.parametrize(
    ("predict", "note"),
    [
        (lambda texts: logits(sorted(texts, key=len)), "sent alone"),
        (lambda texts: logits(texts) + 0.01 * np.array([max(map(len, texts)) - len(each) for each in texts]), "alone"),
        (refusing(lambda texts: len(texts) > 20), "at most 16"),
        (refusing(lambda texts: not all(map(str.strip, texts))), "'.' stood"),
    ],
)
def test_a_function_with_limits_is_called_within_them(predict, note):
    assert_exact(report := audit(predict))
    assert note in " ".join(report.run["notes"])


def test_rounded_probabilities_give_finite_scores_and_a_warning():
    report = audit(lambda texts: probabilities([f"{text} " * 3 for text in texts]).round(2), methods="shap")
    assert np.abs(report.attributions["score"].to_numpy()).max() < 20
    assert "exactly 0 or 1" in " ".join([*report.run["warnings"], *report.run["notes"]])
    assert_exact(audit(lambda texts: probabilities(texts).astype(np.float16)), tolerance=0.01)


@pytest.mark.parametrize(
    ("predict", "words"),
    [
        (lambda texts: ["yes"] * len(texts), "names in place of numbers"),
        (lambda texts: (logits(texts) > 0).astype(int), "as if it named the class"),
        (lambda texts: [{"label": "yes", "score": 0.9} for _ in texts], "a dict"),
        (lambda texts: probabilities(texts).T, r"shape \[2, 1\]"),
        (lambda texts: [probabilities(texts)], "shape"),
        (lambda texts: np.tile(logits(texts)[:, None], 3) * 9, "2 labels were given"),
        (lambda texts: logits(texts) + np.random.default_rng().normal(size=len(texts)), "different outputs"),
        (lambda text: text.split(), "AttributeError"),
    ],
)
def test_a_wrong_function_is_refused_by_its_cause(predict, words):
    with pytest.raises(auditor.AuditError, match=words):
        audit(predict)


def test_what_needs_the_models_inside_is_skipped_for_that_reason():
    report = audit(logits, methods="loo,gradient", checks="erasure,randomisation")
    skipped = {(row["check"], row["method"]): row["reason"] for row in rows(report.summary, verdict="skipped")}
    assert "only have words hidden" in skipped["erasure", "gradient"] == skipped["randomisation", "loo"]


def test_a_model_that_is_replaced_in_mid_audit_gets_no_verdict():
    at_load = audit(logits).run["model"]["calls_at_load"]
    predict = recording(lambda texts: logits(texts) + (len(predict.calls) > at_load + 1))
    with pytest.raises(auditor.AuditError, match="changed during the audit"):
        audit(predict)


def test_its_hash_follows_what_it_answers():
    same, again, other = (audit(each).run["model"]["outputs_sha256"] for each in (logits, logits, probabilities))
    assert same == again != other


def test_a_pipeline_is_audited_and_explained_from_a_loader(tmp_path):
    import joblib
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    records = sample_records(64)
    texts, labels = ([each[name] for each in records] for name in ("text", "label"))
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(C=1000)).fit(texts, labels)
    joblib.dump(pipeline, model := tmp_path / "model.joblib")
    (tmp_path / "loader.py").write_text(
        "import auditor, joblib\ndef load(path):\n    return auditor.wrap_predict(joblib.load(path).predict_proba)"
    )
    loader, data = ("--loader", f"{tmp_path}/loader.py:load"), write_jsonl(tmp_path / "data.jsonl", records)
    run = cli("check", model, data, *loader, "--examples", 32, "--methods", "loo,gradient", "--out", tmp_path / "audit")
    assert run.code == 3 and "--require loo" in run.out
    report = auditor.Report.load(tmp_path / "audit")
    assert skipped_methods(report) == {"attention", "gradient"}
    for example in audited(report):
        assert example["prediction"] == str(pipeline.predict([example["text"]])[0])
        assert example["probability"] == pytest.approx(pipeline.predict_proba([example["text"]]).max(), abs=1e-6)
    assert "loo" in cli("explain", model, texts[0], *loader).out
    assert_refused(cli("check", model, data), "wrap_predict")
    with pytest.raises(auditor.AuditError, match="another order"):
        auditor.wrap_predict(pipeline.predict_proba, pipeline.classes_[::-1])
