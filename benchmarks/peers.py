"""The audit beside ferret, interpreto and a Captum loop, and beside the machine's own ceiling."""

import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any

import torch

from benchmarks.setting import DISTILBERT, ROOT, checked, print_table, run_tool, texts

SENTENCES = 64
OF_PEERS = 4  # of those, evenly spread by length. Peers take one sentence at a time, and ferret a minute for each
PEERS = {
    "ferret": ["ferret-xai==0.4.2", "pyarrow<21"],
    "interpreto": ["interpreto==0.5.2"],
    "captum": ["captum==0.9.0", "transformers==5.27.1"],
}
PACKAGES = PEERS | {"context_cite": ["context-cite==0.0.4", "transformers==5.27.1"]}
OPERATIONS_PER_TOKEN = 6 * 2 * 12 * 768**2  # of DistilBERT's linear layers


def environment(peer: str) -> Path:
    folder = ROOT / "runs" / "peers" / peer
    python, ready = folder / "bin" / "python", folder / ".installed"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for packages in ([], PACKAGES[peer]):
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


def _for_each(result: dict[str, Any]) -> float:
    return (result["seconds"] - result.get("load_seconds", 0)) / result["sentences"]


def compare(data: Path) -> None:
    sentences = texts(data / "sst2" / "dev.jsonl")[:SENTENCES]
    step = SENTENCES // OF_PEERS
    some = sorted(sentences, key=lambda text: len(text.split()))[step // 2 :: step]
    pythons, best = {peer: environment(peer) for peer in PEERS}, ceiling()
    ours = {
        precision: run_tool("auditor", sys.executable, sentences, {"examples": "all", "precision": precision})
        for precision in ("auto", "float32")
    }
    results = {f"auditor, {result['precision']} (`{precision}`)": result for precision, result in ours.items()}
    results |= {name: run_tool(name, python, some) for name, python in pythons.items()}
    words = [sum(len(text.split()) for text in each) / len(each) for each in (sentences, some)]
    print_table(
        f"DistilBERT SST-2, a sentence, after loading. Ours have {words[0]:.1f} words, the peers' {words[1]:.1f}.",
        ["Tool", "Computes", "Seconds", "Times ours", "Times ours in float32", "Tokens", "Peak GB"],
        (
            [
                name,
                result["computed"],
                f"{_for_each(result):.1f}",
                *(f"{_for_each(result) / _for_each(own):.1f}" for own in ours.values()),
                f"{result['operations'] / OPERATIONS_PER_TOKEN / result['sentences']:,.0f}",
                f"{result['peak_bytes'] / 1e9:.1f}",
            ]
            for name, result in results.items()
        ),
    )
    exact = ours["float32"]
    inside, rate = exact["model_seconds"] / _for_each(exact) / SENTENCES, exact["operations"] / exact["model_seconds"]
    print(
        f"\nIn float32, {inside:.0%} of the time is in the model, at {rate * (1 - exact['padding']) / best:.0%} of the "
        f"ceiling. That leaves out padding, which is {exact['padding']:.1%} of the tokens."
    )
    for precision, result in ours.items():
        stages = ", ".join(f"{name} {stage['seconds']:.1f}" for name, stage in result["stages"].items())
        print(f"\nSeconds by stage, {precision}: {stages}")


def whole_audits(data: Path) -> None:
    dev, gate = data / "sst2" / "dev.jsonl", ("--methods", "attention", "--checks", "erasure,permutation")
    runs = {
        "0.2.0, the default": checked("last", DISTILBERT, dev),
        "The default": checked("this", DISTILBERT, dev),
        "0.2.0, the quickest gate": checked("last", DISTILBERT, dev, *gate),
        "The quickest gate": checked("this", DISTILBERT, dev, *gate),
    }
    whole = checked("last", DISTILBERT, dev)[0].seconds
    print_table(
        "Whole commands on DistilBERT SST-2 and its dev set. Shares are of the time of the first.",
        ["Audit", "Verdict", "Examples", "Seconds to the verdict", "Share", "To the end", "Share", "Peak GB"],
        (
            [
                name,
                report.verdict,
                report.run["sample"]["audited"],
                *(
                    cell
                    for each in (times.to_verdict, times.seconds)
                    for cell in (f"{each:.0f}", f"{each / whole:.2f}")
                ),
                f"{times.peak:.1f}",
            ]
            for name, (times, report) in runs.items()
        ),
    )
