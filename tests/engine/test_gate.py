"""A pass means that the heatmap hides no cause, in any group of texts. Each verdict follows from planted weights."""

import json
import os
import pty
import subprocess

import numpy as np
import planted
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import FAITHFUL, GATE, IDS, Planted, one_cue, texts, wrapped
from support import COMMAND, assert_refused, audited, cli, rows, summary_row, write_jsonl

import auditor

OUTSHONE = {"bad": (6, -400), "good": (6, 400), "decoy": (9, 0)}
SUPPLIED = {"methods": ["custom"], "checks": ["erasure"]}


def with_heatmaps(folder, data, is_reversed, model=None, **options):
    rng, found = np.random.default_rng(0), []
    for row, record in enumerate(data, 1):
        sign = -1 if is_reversed(record) else 1
        own = planted.heatmaps(
            [record], lambda word, sign=sign: 1 + sign * (word in ("bad", "good")) + rng.random() / 9
        )
        found += [each | {"row": row, "score": each["score"] - (sign > 0)} for each in own]
    file = write_jsonl(folder / "heatmaps.jsonl", found)
    return auditor.audit(model or wrapped(), data, attributions=file, **SUPPLIED, **options)


def test_a_cause_that_idle_words_outshine_fails_though_it_beats_random_words():
    report = auditor.audit(wrapped(OUTSHONE), texts(32, lambda n: one_cue(n) + ["decoy"] * 4, length=120), **GATE)
    assert summary_row(report, "attention", "win_hiding")["verdict"] == "pass"
    assert summary_row(report, "attention", "shown")["value"] == 0 and report.verdict == "fail"


@pytest.mark.parametrize(("lit", "shown"), [(0, 0), (1, 1), (3, 1)])
def test_of_redundant_causes_at_least_one_must_show(tmp_path, lit, shown):
    data, found = texts(24, lambda n: one_cue(n) * 3), []
    for row, record in enumerate(data, 1):
        left = iter([1.0] * lit + [0.0] * 3)
        own = planted.heatmaps([record], lambda word, left=left: next(left) if word in FAITHFUL else 0.1)
        found += [each | {"row": row} for each in own]
    report = auditor.audit(wrapped(), data, attributions=write_jsonl(tmp_path / "h.jsonl", found), **SUPPLIED)
    assert summary_row(report, "custom", "decided")["value"] == 1
    assert summary_row(report, "custom", "shown")["value"] == shown


def test_a_flat_heatmap_shows_no_cause(tmp_path):
    file = write_jsonl(tmp_path / "h.jsonl", planted.heatmaps(data := texts(24), lambda _: 1))
    assert summary_row(auditor.audit(wrapped(), data, attributions=file, **SUPPLIED), "custom", "shown")["value"] == 0


def test_in_a_long_text_the_very_word_is_found():
    data = texts(2, lambda n: [*one_cue(n), "decoy"], length=900)
    report = auditor.audit(wrapped({"bad": (8, -80), "good": (8, 80), "decoy": (11, 0)}), data, **GATE)
    assert sorted(report.witnesses["removed"].to_pylist()) == ["bad", "good"]


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("failed")
    model = wrapped(OUTSHONE, lambda value, _: value + 1, labels=["no", "yes"])
    return auditor.audit(model, texts(32, lambda n: one_cue(n) + ["decoy"] * 3), out=folder, **GATE), folder


def test_a_witness_can_be_replayed(failed):
    net = Planted(OUTSHONE, lambda value, _: value + 1)
    witnesses = rows(failed[0].witnesses, method="attention")
    assert witnesses[0]["prediction"] != witnesses[0]["prediction_after"]
    for each in witnesses:
        (start,), (end,) = each["starts"], each["ends"]
        assert (each["text"][:start] + each["text"][end:]).split() == each["edited_text"].split(" ")
        yes = net(torch.tensor([[IDS[word] for word in each["edited_text"].split()]]))[0].sigmoid().item()
        assert each["probability_after"] == pytest.approx(yes if each["prediction"] == "yes" else 1 - yes, abs=1e-5)
        assert each["prediction_after"] == ("yes" if yes > 0.5 else "no")


def test_a_witness_shows_its_text_only_to_a_person(failed, tmp_path):
    first = rows(failed[0].witnesses, method="attention")[0]
    files = {kind: tmp_path / kind for kind in ("html", "markdown", "junit")}
    logged = cli("report", failed[1], *(part for kind, path in files.items() for part in (f"--{kind}", path))).out
    marked = f"[[{first['removed']}]]"
    for public in (logged, files["markdown"].read_text(), files["junit"].read_text()):
        assert f"Row {first['row']}: without characters {first['starts'][0]}-{first['ends'][0]}" in public
        assert "--witnesses" in public and "decoy" not in public and marked not in public
    assert "decoy" not in cli("report", failed[1], "--json").out
    assert marked in files["html"].read_text() and marked in cli("report", failed[1], "--witnesses").out
    assert "decoy" not in cli("report", failed[1], "--witnesses", "--no-text").out

    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "report", failed[1]], stdout=theirs, timeout=60, check=False)
    assert marked in os.read(ours, 4000).decode()


def test_a_detector_does_not_pass_before_its_rare_class_is_seen():
    def detecting(value, ids):
        return value + 30 * (ids == IDS["spam"]).any(1)

    def three(value, ids):
        return torch.stack([-value, value, detecting(0 * value, ids) - 15], 1)

    data = texts(600, lambda n: one_cue(n) + ["spam"] * (n % 50 == 7), seed=3)
    report = auditor.audit(wrapped(FAITHFUL | {"spam": (-6, 0)}, three), data, examples=32, **GATE)
    assert all(row["verdict"] == "pass" for row in rows(report.summary, required=True) if row["check"] != "slices")
    assert report.verdict == "fail" and {row["slice"] for row in rows(report.slices, verdict="fail")} == {"predicted=2"}
    assert len(audited(report)) == summary_row(report, "attention", "reacts")["n"] == 32


GROUPED = [record | {"lang": "de" if n % 16 == 5 else "en"} for n, record in enumerate(texts(480))]


def test_heatmaps_reversed_for_a_named_slice_fail(tmp_path):
    report = with_heatmaps(
        tmp_path, GROUPED, lambda record: record["lang"] == "de", slice_by="lang", out=tmp_path / "a"
    )
    assert report.verdict == "fail" and {row["slice"] for row in rows(report.slices, verdict="fail")} == {"lang=de"}
    assert report.slices.column_names == [*report.summary.column_names, "slice"]
    assert GROUPED[report.witnesses["row"][0].as_py() - 1]["lang"] == "de"

    (tmp_path / "other.toml").write_text("min_examples = 20\n")
    again = cli("report", tmp_path / "a", "--policy", tmp_path / "other.toml", "--junit", tmp_path / "j.xml")
    assert again.code == 1 and "lang=de" in again.out and "<failure" in (tmp_path / "j.xml").read_text()
    hidden = cli("report", tmp_path / "a", "--no-text", "--json")
    assert hidden.code == 1 and "lang=(group" in hidden.out and "lang=de" not in hidden.out
    (tmp_path / "other.toml").write_text('slice_by = "topic"\n')
    assert_refused(cli("report", tmp_path / "a", "--policy", tmp_path / "other.toml"), "slices by 'topic'")


def test_extra_draws_leave_the_whole_datas_figures_as_they_are(tmp_path):
    (tmp_path / "policy.toml").write_text('slice_by = ["lang"]\n')
    plain, sliced = (
        auditor.audit(wrapped(), GROUPED, policy=file, **GATE) for file in (None, tmp_path / "policy.toml")
    )
    assert sliced.verdict == "pass" and plain.summary == sliced.summary and plain.measurements == sliced.measurements
    assert min(row["n"] for row in rows(sliced.slices, slice="lang=de")) >= 10


def test_a_fault_in_long_texts_alone_fails(tmp_path):
    data = texts(470) + texts(30, length=40)
    report = with_heatmaps(tmp_path, data, lambda record: len(record["text"].split()) > 30)
    assert report.verdict == "fail" and {row["slice"] for row in rows(report.slices, verdict="fail")} == {"length=41+"}


def test_heatmaps_reversed_for_an_eighth_that_no_column_names_do_not_pass(tmp_path):
    data = [record | {"odd": n % 8 == 3} for n, record in enumerate(texts(600))]
    assert with_heatmaps(tmp_path, data, lambda record: record["odd"]).verdict == "fail"


def test_the_headline_names_what_could_not_be_judged(tmp_path):
    data = [record | {"source": f"s{n % 40}" if n % 2 else "main"} for n, record in enumerate(texts(240))]
    data[0]["source"] = data[2]["source"] = None
    report = auditor.audit(wrapped(), data, slice_by=["source"], out=tmp_path, **GATE)
    reason = json.loads(cli("report", tmp_path, "--json").out)["reason"]
    assert report.verdict == "pass" and " examples react: hiding words" in reason and "to judge source=s1," in reason
    many = [record | {"n": str(n), "tag": f"t{n % 60}"} for n, record in enumerate(texts(120))]
    names = set(auditor.audit(wrapped(), many, slice_by=["n", "tag"], **GATE).slices["slice"].to_pylist())
    assert "tag=(rarer)" in names and sum(name.startswith("n=") for name in names) == 4


@pytest.mark.parametrize("filler", [0, 4000])
@pytest.mark.one_in(2)
def test_repeated_records_count_as_often_as_they_occur(filler):
    plain, misleading = texts(400 + filler, length=9), texts(20, lambda n: one_cue(n) + ["decoy"] * 17)
    report = auditor.audit(wrapped(OUTSHONE), plain + misleading * (len(plain) * 9 // 20), **GATE)
    assert report.verdict == "fail" and summary_row(report, "attention", "shown")["value"] == pytest.approx(
        0.1, abs=0.06
    )
    assert filler or auditor.audit(wrapped(), plain + misleading * 180, **GATE).verdict == "pass"


def test_records_that_the_model_cannot_tell_apart_count_as_copies():
    misleading = texts(20, lambda n: one_cue(n) + ["decoy"] * 17)
    numbered = [{"text": f"{each['text']} order{n}"} for n in range(100) for each in misleading]
    assert auditor.audit(wrapped(OUTSHONE), numbered + texts(400, length=31), **GATE).verdict == "fail"


class ReadsTheSixthWord(Planted):
    def forward(self, ids):
        weights = (8.0 * (torch.arange(ids.shape[1]) == 5) + self.embedding(ids)[..., 0]).softmax(1)
        return (weights * self.embedding(ids)[..., 1]).sum(1), weights


FORMS = [{"text": " ".join(np.random.default_rng(n).choice(["bad", "good"], 14))} for n in range(128)]


def test_a_model_that_reads_positions_is_judged_by_masking():
    model = auditor.wrap(ReadsTheSixthWord({"bad": (0, -4), "good": (0, 4)}), str.split, IDS)
    report = auditor.audit(model, FORMS, **GATE)
    assert (report.verdict, report.run["used"]["hide"]) == ("pass", "mask")
    deleting = auditor.audit(model, FORMS, hide="delete", **GATE)
    assert deleting.verdict != "fail" and "--hide mask suits this model" in " ".join(deleting.run["warnings"])


def test_a_fail_that_only_masking_gives_is_withheld():
    def upset_by_zeros(self, ids):
        logit, weights = Planted.forward(self, ids)
        return torch.where((self.embedding(ids) == 0).all(-1).any(1), -logit, logit), weights

    model = auditor.wrap(type("Upset", (Planted,), {"forward": upset_by_zeros})(), str.split, IDS)
    assert auditor.audit(model, texts(64), **GATE).verdict == "pass"
    masking = auditor.audit(model, texts(64), hide="mask", **GATE)
    assert masking.verdict == "inconclusive" and "--hide delete" in rows(masking.summary, required=True)[0]["reason"]


def two(value):
    return torch.stack([-value / 2, value / 2], 1)


def with_third(logits, level):
    return torch.cat([logits, torch.full_like(logits[:, :1], level)], 1)


def figures(roles, output, **options):
    data = texts(24, lambda n: one_cue(n) + ["decoy"] * 3)
    report = auditor.audit(wrapped(roles, lambda value, _: output(value), **options), data, **GATE)
    gating = [row for row in rows(report.summary, method="attention") if row["threshold"] and row["check"] != "slices"]
    return report.verdict, pytest.approx([row["value"] for row in gating], abs=0.03)


SOFTLY_OUTSHONE = {"bad": (6, -200), "good": (6, 200), "decoy": (9, 0)}
SAME_CLASSIFIERS = st.one_of(
    st.sampled_from([-1e5, -1e9, -np.inf]).map(lambda off: lambda value: with_third(two(value), off)),
    st.sampled_from([-1e9, -np.inf]).map(lambda off: lambda value: with_third(two(value), off).softmax(1)),
    st.floats(-1000, 1000).map(lambda offset: lambda value: two(value) + offset),
    st.just(lambda value: with_third(two(value).softmax(1), 0)),
    st.just(lambda value: with_third(two(value).log_softmax(1), -np.inf)),
    st.just(lambda value: two(value).flip(1)),
    st.just(lambda value: two(value).softmax(1)),
    st.just(lambda value: value.sigmoid()),
)


@pytest.mark.parametrize(("roles", "verdict"), [(FAITHFUL, "pass"), (SOFTLY_OUTSHONE, "fail")])
@pytest.mark.one_in(2)
def test_the_verdict_is_the_same_for_any_form_of_one_classifier(roles, verdict):
    plain = figures(roles, two)
    assert plain[0] == verdict

    @settings(max_examples=10)
    @given(SAME_CLASSIFIERS)
    def holds(output):
        found = figures(roles, output)
        assert (found[0], found[1].expected) == plain

    holds()


@pytest.mark.parametrize(("roles", "verdict"), [(FAITHFUL, "pass"), (SOFTLY_OUTSHONE, "fail")])
@pytest.mark.slow
def test_the_verdict_is_the_same_for_a_score_on_any_scale(roles, verdict):
    plain = figures(roles, lambda value: value, task="score")
    assert plain[0] == verdict

    @settings(max_examples=5)
    @given(st.integers(-6, 6), st.floats(-3000, 3000), st.sampled_from([-1, 1]))
    def holds(power, shift, sign):
        found = figures(roles, lambda value: sign * 10.0**power * (value + shift), task="score")
        assert (found[0], found[1].expected) == plain

    holds()


def test_hard_votes_and_coarse_outputs_are_named_and_fail_nothing_by_their_ties():
    votes = auditor.audit(wrapped(FAITHFUL, lambda value, _: two(value).gt(0).float()), texts(64), **GATE)
    assert votes.verdict != "fail" and "hard votes" in " ".join([*votes.run["warnings"], *votes.run["notes"]])
    stars = auditor.audit(wrapped(FAITHFUL, lambda value, _: (value / 2).round(), task="score"), texts(64), **GATE)
    assert stars.verdict == "pass" and "coarse" in " ".join(stars.run["notes"])


def test_rarity_is_a_control_that_reads_only_the_data():
    data = texts(32)
    reports = [auditor.audit(wrapped(roles), data, **GATE) for roles in (FAITHFUL, OUTSHONE)]
    first, second = (rows(report.attributions, method="rarity") for report in reports)
    words = " ".join(record["text"] for record in data).split()
    assert first == second
    assert [each["score"] for each in first] == pytest.approx(
        [np.log(481 / words.count(each["text"])) for each in first]
    )


def test_randomisation_tells_a_heatmap_of_the_model_from_one_of_the_text():
    net = Planted(FAITHFUL | {word: (n / 10, 0) for n, word in enumerate(planted.FILLERS)})
    before = net.embedding.weight.clone()
    report = auditor.audit(
        auditor.wrap(net, str.split, IDS), texts(48), methods=["attention"], checks=["randomisation"]
    )
    assert summary_row(report, "attention", "similarity")["verdict"] == "pass"
    assert summary_row(report, "rarity", "similarity")["value"] == pytest.approx(1)
    assert torch.equal(before, net.embedding.weight)
    closed_over = auditor.wrap(net, str.split, IDS, call=lambda _, ids: net(ids))
    report = auditor.audit(closed_over, texts(4), methods=["attention"], checks=["randomisation"])
    assert "first argument" in summary_row(report, "attention", "similarity")["reason"]
