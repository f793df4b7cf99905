"""Long texts beside the last release, and how time and memory grow."""

import sys
from pathlib import Path
from typing import Any

from benchmarks.setting import COMMAND, DISTILBERT, bilstm, checked, print_table, timed, value_of

RELEASES = {"0.2.0": "last", "This": "this"}
SEARCHING = ("loo", "shap")


def search(data: Path) -> None:
    options = ("--examples", 24, "--require", "random", "--methods", ",".join(SEARCHING), "--checks", "erasure")
    rows = []
    for name, release in RELEASES.items():
        report = checked(release, bilstm(data, "imdb"), data / "movies" / "test.jsonl.gz", *options)[1]
        tokens = sum(report.run["stages"][stage]["tokens"] for stage in (*SEARCHING, "erasure")) / 24
        rows.append([name, f"{tokens:,.0f}", *(f"{value_of(report, each, 'gain'):.3f}" for each in SEARCHING)])
    print_table(
        "A BiLSTM on 24 whole reviews of `movies`.", ["Release", "Tokens a review, with erasure", *SEARCHING], rows
    )


def transformer(data: Path) -> None:
    rows, methods = [], (*SEARCHING, "integrated-gradients")
    for name, release in RELEASES.items():
        options = ("--examples", 3, "--label-field", "none")
        times, report = checked(release, DISTILBERT, data / "movies" / "test.jsonl.gz", *options)
        loading = times.seconds - sum(own["seconds"] for stage, own in report.run["stages"].items() if stage != "load")
        seconds = (f"{(each - loading) / 3:.0f}" for each in (times.to_verdict, times.seconds))
        rows.append(
            [name, *seconds, f"{times.peak:.1f}", *(f"{value_of(report, each, 'gain'):.2f}" for each in methods)]
        )
    print_table(
        "DistilBERT on three reviews of 512 tokens, with every default method and check. Seconds are for each review.",
        ["Release", "To the verdict", "To the end", "Peak GB", *(f"gain of {each}" for each in methods)],
        rows,
    )


def growth(data: Path) -> None:
    def row(examples: int, words: int) -> list[Any]:
        options = ("--examples", examples, "--max-length", words, "--label-field", "none")
        times, report = checked("this", bilstm(data, "imdb"), data / "movies" / "train.jsonl.gz", *options)
        auditing = sum(own["seconds"] for stage, own in report.run["stages"].items() if stage != "load")
        return [examples, words, f"{auditing:.0f}", f"{times.peak:.2f}"]

    print_table(
        "A BiLSTM on `movies`, with every default method and check.",
        ["Examples", "Words", "Seconds after loading", "Peak GB"],
        (row(*case) for case in ((16, 40), (160, 40), (16, 400))),
    )


def start_up(_: Path) -> None:
    commands = ([*COMMAND, "--help"], [sys.executable, "-c", "import torch"])
    helping, importing = (min(timed(command).seconds for _ in range(3)) for command in commands)
    print(f"\n`auditor --help` takes {helping:.2f} s, {helping / importing:.2f} of the time of `import torch`.")
