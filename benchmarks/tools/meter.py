"""Times a tool and counts its arithmetic, in the same way for every tool.

A script is run as `python -m benchmarks.tools.NAME MODEL TEXTS.json`, and prints one line of JSON.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

MODEL = sys.argv[1]
TEXTS: list[str] = json.loads(Path(sys.argv[2]).read_text())
COUNTS = {"operations": 0, "rows": 0}


def load() -> tuple[Any, Any]:
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    return AutoModelForSequenceClassification.from_pretrained(MODEL).eval(), AutoTokenizer.from_pretrained(MODEL)


def measure(computed: str, work: Callable[[list[str]], dict[str, Any] | None]) -> None:
    """Counts the linear layers' operations, forward and backward. They are 99% of a short input's."""
    plain = torch.nn.Linear.forward

    def counted(self: torch.nn.Linear, input: torch.Tensor) -> torch.Tensor:
        output = plain(self, input)
        operations = 2 * output.numel() * self.in_features

        def add(_: Any = None) -> None:
            COUNTS["operations"] += operations

        add()
        if output.requires_grad:
            output.register_hook(add)
        COUNTS["rows"] += len(output) if self.out_features == 2 else 0
        return output

    torch.nn.Linear.forward = counted  # type: ignore[method-assign]
    work(["a fine film"])  # imports and first calls are start-up, not cost per sentence
    COUNTS.update(operations=0, rows=0)
    began = time.perf_counter()
    details = work(TEXTS) or {}
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    found = {"computed": computed, "sentences": len(TEXTS), "seconds": seconds, "peak_bytes": peak}
    print(json.dumps(found | COUNTS | details))
