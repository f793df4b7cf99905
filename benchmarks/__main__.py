"""`make bench DATA=folder`: runs the benchmarks, and prints their tables."""

import argparse
import platform
from pathlib import Path

import torch

from auditor._hooks.processor import capabilities
from benchmarks import accuracy, citations, explain_data, fitted, long_texts, peers
from benchmarks.setting import ROOT, WORK

PARTS = {
    "peers": peers.compare,
    "audits": peers.whole_audits,
    "methods": accuracy.by_method,
    "search": long_texts.search,
    "long": long_texts.transformer,
    "growth": long_texts.growth,
    "start-up": long_texts.start_up,
    "fitted-cost": fitted.cost,
    "explain-data": explain_data.flat_and_equal,
    "context-cite": citations.beside_context_cite,
    "citations": citations.verdicts,
    "hotpot": citations.memory,
    "fitted": fitted.faithfulness,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of: {', '.join(PARTS)}; by default, all")
parser.add_argument(
    "--data",
    type=Path,
    default=ROOT.parent / "shared" / "data",
    help="holds sst2, snli, imdb, movies, squad and hotpot",
)
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"no part is called {unknown.pop()}")
if not (arguments.data / "sst2").is_dir():
    parser.error(f"{arguments.data} has no sst2 folder. Name the data: make bench DATA=folder")

WORK.mkdir(parents=True, exist_ok=True)
processor = capabilities().get("cpu_name", platform.machine())
print(f"{processor}, {torch.get_num_threads()} threads, torch {torch.__version__}")
for part in arguments.parts or PARTS:
    PARTS[part](arguments.data.resolve())
