import json
import sys
from collections import Counter
from typing import Any
from unittest import mock

import auditor
from auditor._core.batching import length_of
from auditor._engine import audit as _audit
from auditor._models import text_model
from benchmarks.tools import meter

OPTIONS = json.loads(sys.argv[3]) if len(sys.argv) > 3 else {}
TOKENS: Counter[str] = Counter()


def after_loading(*arguments: Any) -> Any:
    meter.COUNTS.update(operations=0, rows=0)  # the self-checks belong to loading
    TOKENS.clear()
    return choose_hiding(*arguments)


def counting(rows: Any, token: int) -> Any:
    padded = to_longest(rows, token)
    TOKENS.update(real=sum(map(length_of, rows)), padded=sum(map(length_of, padded)))
    return padded


choose_hiding, to_longest = _audit.choose_hiding, text_model.to_longest
mock.patch.object(_audit, "choose_hiding", after_loading).start()
mock.patch.object(text_model, "to_longest", counting).start()


def work(texts: list[str]) -> dict[str, Any]:
    report = auditor.audit(meter.MODEL, [{"text": text} for text in texts], **OPTIONS)
    stages = report.run["stages"]
    return {
        "load_seconds": stages["load"]["seconds"],
        "model_seconds": sum(stage.get("model_seconds", 0) for stage in stages.values()),
        "precision": report.run["used"]["precision"],
        "padding": 1 - TOKENS["real"] / TOKENS["padded"],
        "stages": stages,
    }


meter.measure("8 methods, 2 controls; erasure, missed causes, permutation, agreement, adversarial, position", work)
