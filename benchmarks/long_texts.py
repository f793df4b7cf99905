"""Long texts: what grouping words costs in win rate, and how time and memory grow."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import auditor
from auditor._methods import loo, shap
from benchmarks.setting import COMMAND, DISTILBERT, WORK, bilstm, print_table, timed

# (groups, evaluations for each)
SHAP_BUDGETS = ((64, 8), (64, 4), (32, 8), (32, 4), (16, 4))
LOO_GROUPS = (4096, 64, 32, 16)


def _budget_rows(model: Any, file: Path, options: dict[str, Any]) -> Iterator[list[str]]:
    def row(method: str, budget: str) -> list[str]:
        report = auditor.audit(model, file, require=[method], methods=[method], checks=["erasure"], **options)
        found = {entry["measure"]: entry for entry in report.summary.to_pylist() if entry["method"] == method}
        tokens = report.run["stages"][method]["tokens"] / options["examples"]
        wins = found["win_rate"]
        rate = f"{wins['value']:.2f} ({wins['low']:.2f} to {wins['high']:.2f})"
        return [method, budget, f"{tokens:,.0f}", rate, f"{found['gain']['value']:.2f}"]

    for groups, each in SHAP_BUDGETS:
        with mock.patch.multiple(shap, MAX_PLAYERS=groups, EVALUATIONS_PER_PLAYER=each, EVALUATIONS_PER_GROUP=each):
            yield row("shap", f"{groups} groups, {each} rows each")
    for groups in LOO_GROUPS:
        with mock.patch.object(loo, "most_groups", mock.Mock(return_value=groups)):
            yield row("loo", "every word" if groups == LOO_GROUPS[0] else f"{groups} groups")


def budgets(data: Path) -> None:
    columns = ["Method", "Budget", "Tokens a text", "win_rate", "gain"]
    rows = _budget_rows(bilstm(data, "imdb"), data / "imdb" / "test.jsonl.gz", {"examples": 32})
    print_table("BiLSTM, 32 IMDB reviews.", columns, rows)


def transformer_budgets(data: Path) -> None:
    columns = ["Method", "Budget", "Tokens a text", "win_rate", "gain"]
    options = {"examples": 8, "max_length": 128}
    rows = _budget_rows(DISTILBERT, data / "imdb" / "test.jsonl.gz", options)
    print_table("DistilBERT SST-2, 8 IMDB reviews cut to 128 tokens.", columns, rows)


def _audit(model: Any, file: Path, *options: Any) -> list[str]:
    seconds, peak = timed([*COMMAND, "check", model, file, "--out", WORK / "report", *map(str, options)])
    run = json.loads((WORK / "report" / "run.json").read_text())
    return [
        str(run["sample"]["audited"]),
        f"{seconds:.0f}",
        f"{seconds - run['stages']['load']['seconds']:.0f}",
        f"{peak:.2f}",
    ]


def growth(data: Path) -> None:
    model, movies = bilstm(data, "imdb"), data / "movies" / "test.jsonl.gz"
    cases: dict[str, tuple[Any, ...]] = {
        "BiLSTM, IMDB, default audit": (model, data / "imdb" / "test.jsonl.gz"),
        "BiLSTM, 40 words": (model, movies, "--examples", 32, "--max-length", 40),
        "BiLSTM, 40 words, ten times the examples": (
            model,
            data / "movies" / "train.jsonl.gz",
            "--examples",
            320,
            "--max-length",
            40,
        ),
        "BiLSTM, 400 words": (model, movies, "--examples", 32, "--max-length", 400),
        "DistilBERT, 51 tokens": (DISTILBERT, movies, "--examples", 2, "--max-length", 51),
        "DistilBERT, 512 tokens": (DISTILBERT, movies, "--examples", 2),
    }
    print_table(
        "Whole commands, with every default method and check. All but the first read film reviews from `movies`.",
        ["Audit", "Examples", "Seconds", "Less loading", "Peak GB"],
        ([name, *_audit(*arguments)] for name, arguments in cases.items()),
    )


def start_up(_: Path) -> None:
    commands = ([*COMMAND, "--help"], [sys.executable, "-c", "import torch"])
    helping, importing = (min(timed(command)[0] for _ in range(5)) for command in commands)
    print(f"\n`auditor --help` takes {helping:.2f} s, {helping / importing:.2f} of the time of `import torch`.")
