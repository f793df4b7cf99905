"""A run.json with a key missing is drawn or refused, and never a crash. A key from a later release is ignored."""

import json
from copy import deepcopy
from dataclasses import replace
from functools import cache, reduce
from operator import getitem

import pyarrow.compute as pc
import pytest
import tiny
from render_support import FILES, save_batch, shown
from support import ROOT, assert_refused, cli, sample_records

import auditor

UNKNOWN = "from_a_later_release"
# Their keys are names, of methods or classes for instance, so that one more is one more item.
BY_NAME = {"fields", "predicted", "skipped", "thresholds", "versions", "stages", "files", "plugins", "causes"}


def stored(name):
    """With the heatmaps of two records only, which makes its page quick to draw."""
    report = auditor.Report.load(ROOT / "tests" / "fixtures" / name / "report")
    kept = pc.field("row").isin(report.examples["row"][:2].to_pylist()) | pc.field("row").is_null()
    tables = ("examples", "measurements", "attributions", "curves")
    return replace(report, **{table: getattr(report, table).filter(kept) for table in tables})


@cache
def fresh():
    check = auditor.check("size", [auditor.Measure("units", bounds=None, threshold=1)])(
        lambda _, each, scores: len(scores)
    )
    model = auditor.wrap(tiny.model("bert").double(), tiny.tokenizer())
    texts = [{"text": record["text"]} for record in sample_records(4)]
    return auditor.audit(model, texts, examples=2, heads=True, methods="loo", checks=["position", "abstention", check])


@pytest.fixture(scope="module", params=["0.2.0-series", "fresh"])
def report(request):
    return fresh() if request.param == "fresh" else stored(request.param)


def keys_of(value, path=()):
    """Of a list, and of a mapping by name, only the first item's."""
    if isinstance(value, list) and value:
        yield from keys_of(value[0], (*path, 0))
    elif isinstance(value, dict):
        for key in list(value)[: 1 if BY_NAME & set(path[-1:]) else None]:
            yield (*path, key)
            yield from keys_of(value[key], (*path, key))


def damaged(run):
    for *parents, key in keys_of(run):
        for how in ("deleted", "null"):
            copy = deepcopy(run)
            holder = reduce(getitem, parents, copy)
            if holder.pop(key) is None and how == "null":
                continue
            holder |= {key: None} if how == "null" else {}
            yield f"{'.'.join(map(str, [*parents, key]))} {how}", copy


@pytest.mark.slow
def test_a_missing_key_gives_the_verdict_or_a_refusal(report, tmp_path):
    report.save(tmp_path / "audit")
    manifest = tmp_path / "audit" / "run.json"
    files = [piece for kind in FILES for piece in (f"--{kind}", tmp_path / kind)]
    wrong = {}
    for damage, run in damaged(json.loads(manifest.read_text())):
        manifest.write_text(json.dumps(run))
        try:
            auditor.Report.load(tmp_path / "audit")
        except auditor.AuditError:
            continue
        done = cli("report", tmp_path / "audit", *files, *["--json"] * ("null" in damage))
        if done.code not in (report.exit_code, 2):
            wrong[damage] = done.code, done.err[-400:]
    assert wrong == {}


def test_a_cause_that_lacks_its_data_is_refused(tmp_path):
    report = fresh()
    cause = {"code": "short", "wording": "{count} are fewer than {needed}", "data": {"count": 3}}
    design = report.run["design"] | {"doubts": [{"cause": cause}]}
    replace(report, run=report.run | {"design": design}).save(tmp_path)
    assert_refused(cli("report", tmp_path), "lacks 'needed'")


def with_unknown_keys(value, by_name=0):
    """`by_name` counts the levels from here down whose keys are names."""
    if isinstance(value, list):
        return [with_unknown_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    depths = dict.fromkeys(BY_NAME, 1) | dict.fromkeys(("skipped", "causes", "weights", "figures"), 2)
    depths |= {"methods": 1} if "prediction" in value else {}  # of the costs
    inner = {key: with_unknown_keys(own, by_name - 1 if by_name else depths.get(key, 0)) for key, own in value.items()}
    return inner if by_name else inner | {UNKNOWN: {"it": [1, None]}}


def every_format(folder):
    """--json passes parts of run.json on as they are."""
    printed = json.loads(shown(folder, "json"), object_hook=lambda own: {k: v for k, v in own.items() if k != UNKNOWN})
    return [printed, *(shown(folder, kind) for kind in ("terminal", *FILES))]


def test_unknown_keys_change_nothing(report, tmp_path):
    save_batch(tmp_path, [("first.pt", report), ("broken.pt", "It is cut short.")])
    before = every_format(tmp_path / "0"), every_format(tmp_path)
    for file in (tmp_path / "0" / "run.json", tmp_path / "batch.json"):
        file.write_text(json.dumps(with_unknown_keys(json.loads(file.read_text()))))
    assert (every_format(tmp_path / "0"), every_format(tmp_path)) == before
