"""`auditor explain --data`: its memory at ten times the records, and its scores beside an audit's."""

import json
from collections import defaultdict
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from auditor import Report
from auditor._data import Fields, open_dataset
from benchmarks.setting import COMMAND, DISTILBERT, ROOT, WORK, print_table, timed

FEW = 5000  # past the page of records that is read to set the model up
CASES = {
    "sample BiLSTM": (ROOT / "sample_data" / "model.pt", "attention", FEW),
    "DistilBERT": (DISTILBERT, "attention", 300),
}
COMPARED = "attention,gradient,loo,shap"


def flat_and_equal(data: Path) -> None:
    columns = ["model", "records", "seconds", "peak GB", "at ten times: seconds", "peak GB", "memory ratio"]
    print_table("explain --data: memory", columns, (memory(data, name) for name in CASES))
    columns = ["model", "heatmaps", "largest difference", "largest score"]
    print_table(f"explain --data beside an audit: {COMPARED}", columns, (difference(data, name) for name in CASES))


def memory(data: Path, name: str) -> list[Any]:
    model, methods, few = CASES[name]
    (quick, small), (slow, large) = (_explain(model, _records(data, count), methods) for count in (few, 10 * few))
    return [name, f"{few:,}", f"{quick:.0f}", f"{small:.2f}", f"{slow:.0f}", f"{large:.2f}", f"{large / small:.2f}"]


def difference(data: Path, name: str) -> list[Any]:
    model, file, folder = CASES[name][0], _records(data, 16), WORK / "explain-audit"
    _explain(model, file, COMPARED)
    timed(
        [
            *COMMAND,
            "check",
            model,
            file,
            "--methods",
            COMPARED,
            "--require",
            COMPARED,
            "--checks",
            "erasure",
            "--out",
            folder,
        ]
    )
    written, audited = (
        _by_heatmap(pq.read_table(WORK / "heatmaps.parquet")),
        _by_heatmap(Report.load(folder).attributions),
    )
    pairs = [(np.array(written[key]), np.array(own)) for key, own in audited.items() if key[1] in COMPARED.split(",")]
    apart, largest = max(np.abs(one - other).max() for one, other in pairs), max(np.abs(one).max() for one, _ in pairs)
    return [name, len(pairs), f"{apart:.1e}", f"{largest:.1f}"]


def _explain(model: Any, file: Path, methods: str) -> tuple[float, float]:
    return timed(
        [*COMMAND, "explain", model, "--data", file, "--methods", methods, "--out", WORK / "heatmaps.parquet"]
    )[:2]


def _records(data: Path, count: int) -> Path:
    """All are different, so that nothing is saved on repeats."""
    texts = [record.text for record in islice(open_dataset(data / "sst2" / "train.jsonl", Fields()).records(), count)]
    with (path := WORK / f"explain-{count}.jsonl").open("w") as file:
        file.writelines(json.dumps({"text": f"{texts[n % len(texts)]} {n}"}) + "\n" for n in range(count))
    return path


def _by_heatmap(table: Any) -> dict[tuple[int, str], list[float]]:
    scores = defaultdict(list)
    for line in table.select(["row", "method", "score"]).to_pylist():
        scores[line["row"], line["method"]].append(line["score"])
    return scores
