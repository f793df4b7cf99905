"""The audit beside ferret, interpreto and a Captum loop, and beside the machine's own ceiling."""

import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any

import torch

from benchmarks.setting import ROOT, WORK, print_table, run_tool, texts

SENTENCES = 6
PEERS = {
    "ferret": ["ferret-xai==0.4.2", "pyarrow<21"],
    "interpreto": ["interpreto==0.5.2"],
    "captum": ["captum==0.9.0", "transformers==5.27.1"],
}
OPERATIONS_PER_TOKEN = 6 * 2 * 12 * 768**2  # of DistilBERT's linear layers


def environment(peer: str) -> Path:
    folder = ROOT / "runs" / "peers" / peer
    python, ready = folder / "bin" / "python", folder / ".installed"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for packages in ([], PEERS[peer]):
            subprocess.run([python, "-m", "pip", "install", "--quiet", "torch==2.13.0", *packages], check=True)
        ready.touch()
    return python


@cache
def ceiling() -> float:
    """The best rate, in operations a second, of either of torch's matrix products on the model's largest shape."""
    rows, weight = torch.randn(2048, 768), torch.randn(3072, 768)
    products = {"default": lambda: torch.nn.functional.linear(rows, weight)}
    if torch.backends.mkldnn.is_available():
        products["oneDNN"] = lambda: torch.ops.mkldnn._linear_pointwise(rows, weight, None, "none", [], "")
    rates = dict.fromkeys(products, 0.0)
    # The best of several seconds: a virtual machine can take that long to give a process its second core.
    for _ in range(60):
        for name, product in products.items():
            began = time.perf_counter()
            product()
            rates[name] = max(rates[name], 2 * len(rows) * weight.numel() / (time.perf_counter() - began))
    print("\nMatrix products: " + ", ".join(f"{name} {rate / 1e9:.0f} GFLOP/s" for name, rate in rates.items()))
    return max(rates.values())


def _after_loading(result: dict[str, Any]) -> float:
    return result["seconds"] - result.get("load_seconds", 0)


def compare(data: Path) -> None:
    sentences = texts(data / "sst2" / "dev.jsonl")[:SENTENCES]
    pythons = {"auditor": Path(sys.executable)} | {peer: environment(peer) for peer in PEERS}
    best = ceiling()
    results = {name: run_tool(name, python, sentences) for name, python in pythons.items()}
    print_table(
        f"DistilBERT SST-2, {SENTENCES} sentences, after loading. Figures are per sentence.",
        ["Tool", "Computes", "Seconds", "Times ours", "Rows", "Tokens", "Peak GB", "Of the ceiling"],
        (
            [
                name,
                result["computed"],
                f"{_after_loading(result) / SENTENCES:.1f}",
                f"{_after_loading(result) / _after_loading(results['auditor']):.1f}",
                f"{result['rows'] / SENTENCES:,.0f}",
                f"{result['operations'] / OPERATIONS_PER_TOKEN / SENTENCES:,.0f}",
                f"{result['peak_bytes'] / 1e9:.1f}",
                f"{result['operations'] / _after_loading(result) / best:.0%}",
            ]
            for name, result in results.items()
        ),
    )


def whole_audits(data: Path) -> None:
    sentences = texts(data / "sst2" / "dev.jsonl")
    best = ceiling()
    gate = {"methods": ["attention"], "checks": ["erasure", "permutation"]}
    results = {
        name: run_tool("auditor", sys.executable, sentences, options)
        for name, options in (("default", {"out": str(WORK / "distilbert")}), ("attention only", gate))
    }
    print_table(
        "DistilBERT SST-2 with --examples auto, to the verdict.",
        [
            "Audit",
            "Verdict",
            "Examples",
            "Seconds",
            "Of the default",
            "In the model",
            "Of the ceiling there",
            "Peak GB",
        ],
        (
            [
                name,
                result["verdict"],
                result["examples"],
                f"{result['seconds']:.0f}",
                f"{result['seconds'] / results['default']['seconds']:.2f}",
                f"{result['model_seconds'] / _after_loading(result):.0%}",
                f"{result['operations'] / result['model_seconds'] / best:.0%}",
                f"{result['peak_bytes'] / 1e9:.1f}",
            ]
            for name, result in results.items()
        ),
    )
    stages = results["default"]["stages"]
    print("\nSeconds by stage: " + ", ".join(f"{name} {stage['seconds']:.1f}" for name, stage in stages.items()))
