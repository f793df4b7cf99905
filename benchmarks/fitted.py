"""`auditor fit`: how faithful its heatmap is on unseen texts, and what it costs to fit and to serve."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import auditor
from benchmarks.setting import COMMAND, DISTILBERT, WORK, bilstm, checked, print_table, texts, timed

BATCH, MANY, ALONE = 32, 1000, 100


def faithfulness(data: Path) -> None:
    cases = [
        ("DistilBERT", DISTILBERT, "sst2"),
        *(("BiLSTM", bilstm(data, name), name) for name in ("sst2", "imdb", "snli")),
    ]
    columns = ["Model", "Data", "Verdict", "Examples", "shown", "stands_out", "gain", "Of loo's", "Attention's"]
    rows = ([name, own, *_audited(model, data / own)] for name, model, own in cases)
    print_table("fitted: made from the dev set, audited on the test set.", [*columns, "Seconds to fit"], rows)


def cost(data: Path) -> None:
    dev = data / "sst2" / "dev.jsonl"
    fitting = _fit(DISTILBERT, dev)
    auditing = checked("last", DISTILBERT, dev)[0].seconds
    sentences = texts(data / "sst2" / "test.jsonl")[:MANY]
    tokenizer = AutoTokenizer.from_pretrained(DISTILBERT)
    model = AutoModelForSequenceClassification.from_pretrained(DISTILBERT).eval()
    explainer = auditor.Explainer(DISTILBERT, fitted=_file(DISTILBERT, dev))

    @torch.inference_mode()
    def plain(given: list[str]) -> None:
        """As fast as plain code gets: texts of like length share a batch."""
        ordered = sorted(given, key=len)
        for first in range(0, len(ordered), BATCH):
            model(**tokenizer(ordered[first : first + BATCH], padding=True, return_tensors="pt")).logits.softmax(-1)

    def both(given: list[str]) -> tuple[float, float]:
        return _seconds(explainer, given), _seconds(plain, given)

    ours, theirs = zip(*(both([sentence]) for sentence in sentences[:ALONE]), strict=True)
    found = {
        "Fitting, beside the default audit of 0.2.0": (fitting, auditing),
        "One text, beside a plain prediction": (median(ours), median(theirs)),
        f"{MANY:,} texts, beside plain batches of {BATCH}, sorted by length": both(sentences),
    }
    rows = ([name, f"{one:.3g}", f"{other:.3g}", f"{one / other:.2f}"] for name, (one, other) in found.items())
    print_table("fitted on DistilBERT SST-2.", ["Work", "Seconds", "The other's", "Ratio"], rows)


def _audited(model: Any, folder: Path) -> list[Any]:
    dev, test = (next(folder.glob(f"{split}.jsonl*")) for split in ("dev", "test"))
    seconds = _fit(model, dev)
    report = auditor.audit(model, test, fitted=_file(model, dev), methods="fitted,loo,attention", checks="erasure")
    by_example: dict[str, dict[int, float]] = {"fitted": {}, "loo": {}, "attention": {}}
    for each in report.measurements.to_pylist():
        if each["measure"] == "gain" and each["method"] in by_example:
            by_example[each["method"]][each["row"]] = each["value"]
    shared = set.intersection(*map(set, by_example.values()))
    gain, of_loo, of_attention = (sum(own[row] for row in shared) / len(shared) for own in by_example.values())
    values = {each["measure"]: each["value"] for each in report.summary.to_pylist() if each["method"] == "fitted"}
    figures = [f"{each:.2f}" for each in (values["shown"], values["stands_out"], gain)]
    audited = report.run["sample"]["audited"]
    return [report.verdict, audited, *figures, f"{gain / of_loo:.0%}", f"{of_attention:.2f}", f"{seconds:.0f}"]


@cache
def _fit(model: Any, file: Path) -> float:
    """The seconds that it took."""
    return timed([*COMMAND, "fit", model, file, "--out", _file(model, file)])[0]


def _file(model: Any, data: Path) -> Path:
    return WORK / f"{Path(model).stem}-{data.parent.name}.json"


def _seconds(function: Callable[[list[str]], object], given: list[str]) -> float:
    began = perf_counter()
    function(given)
    return perf_counter() - began
