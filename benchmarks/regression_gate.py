"""What the regression check says of healthy retraining, and of releases that are worse by construction.

python benchmarks/regression_gate.py TRAIN TEST
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch

import auditor

SEEDS = 5
RECIPE = ["--arch", "average", "--embedding-size", "64", "--epochs", "3"]
OPTIONS: dict[str, Any] = {"methods": ["attention"], "checks": ["erasure"]}


def trained(data: str, seed: int, folder: Path) -> Path:
    path = folder / f"seed-{seed}.pt"
    command = [sys.executable, "-m", "auditor", "train", data, *RECIPE, "--seed", str(seed), "-o", str(path)]
    subprocess.run(command, check=True, capture_output=True)
    return path


def with_noisy_attention(path: Path, strength: int) -> Path:
    """Noise in the attention's first layer, in multiples of that layer's own spread."""
    content = torch.load(path, weights_only=True)
    weights = content["weights"]["attention.project.weight"]
    weights += strength * weights.std() * torch.randn(weights.shape, generator=torch.Generator().manual_seed(0))
    torch.save(content, worse := path.with_name(f"noise-{strength}.pt"))
    return worse


def with_flat_attention(path: Path) -> Path:
    """Every word gets the same weight, so the heatmap can do no better than chance."""
    content = torch.load(path, weights_only=True)
    content["weights"]["attention.score.weight"].zero_()
    torch.save(content, worse := path.with_name("flat.pt"))
    return worse


def main(train: str, test: str, folder: Path) -> None:
    first = trained(train, 0, folder)
    releases = [first, *(trained(train, seed, folder) for seed in range(1, SEEDS))]
    releases += [with_noisy_attention(first, strength) for strength in (1, 2, 4, 8)] + [with_flat_attention(first)]
    for examples in (128, 512):
        auditor.audit(first, test, examples=examples, out=folder / "baseline", **OPTIONS)
        for release in releases:
            report = auditor.audit(release, test, baseline=folder / "baseline", **OPTIONS)
            changes = (
                f"{row['measure']} {row['value']:+.3f} {row['verdict']}"
                for row in report.summary.to_pylist()
                if row["required"] and row["check"] == "regression"
            )
            print(f"{examples} examples  {release.stem:8} {'; '.join(changes)}; exit {report.exit_code}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], sys.argv[2], Path(scratch))
