"""Does a method give the same heatmap under fresh samples of the model's noise?"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from time import perf_counter

import numpy as np

from auditor._checks.agreement import kendall
from auditor._checks.labelled import NOT_CLASSES
from auditor._config.definitions import CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check
from auditor._core.example import Example
from auditor._core.findings import Findings
from auditor._core.meter import OutOfTime
from auditor._core.method import Method
from auditor._core.resampler import no_samples
from auditor._util.causes import Cause
from auditor._util.failures import ModelFailed, isolating

INFO = CheckInfo(
    "stability",
    "Does a method give the same heatmap under fresh samples?",
    (
        Measure(
            "correlation",
            "Correlation with its own rerun",
            bounds=(-1, 1),
            floor=0.5,  # under it, more of a heatmap is noise than not
            under_floor="its heatmaps change too much from one set of samples to the next; raise --samples",
        ),
        Measure("tau", "Ranks like its own rerun", bounds=(-1, 1)),
    ),
    whole_data=True,
    not_for=("random", "rarity", "custom"),
)
EXAMPLES = 512
DEAR_EXAMPLES = 16
_GROUP = 8
_TOO_DEAR = Cause(
    "too-dear", "every sample would repeat all of its passes; name it in --methods or --require to pay for that", "user"
)
_NO_HEATMAPS = (np.full(1, np.nan), np.full(1, np.nan))

Rerun = tuple[np.ndarray, np.ndarray]  # one example's heatmap under two independent sets of samples


def _unmet(audit: Audit, method: Method) -> Cause | None:
    if audit.resampler is None:
        return no_samples(audit.settings) if audit.traits.task.exclusive else NOT_CLASSES
    return None if method.name in audit.resampler.methods else method.unmet(audit.resampler.traits) or _TOO_DEAR


def _measure(audit: Audit, methods: Sequence[Method]) -> None:
    """A first group is measured even when the time for it has run out."""
    resampler, meter = audit.resampler, audit.meter
    assert resampler is not None
    reruns: dict[Method, list[Rerun]] = {method: [] for method in methods}

    def most(method: Method) -> int:
        return DEAR_EXAMPLES if method.many_passes or resampler.traits.layers else EXAMPLES

    def cost(method: Method, examples: Sequence[Example]) -> float:
        return 2 * sum(method.cost(resampler.traits, example) for example in examples)

    waiting = list(islice(audit.sample.waiting, max(map(most, methods))))
    meter.progress.begin("Measuring stability", sum(cost(method, waiting[: most(method)]) for method in methods))
    with suppress(OutOfTime):
        for first in range(0, len(waiting), _GROUP):
            if first and perf_counter() > meter.early_deadline:
                break
            with meter.stage(INFO.name):
                plain = audit.probe.predict(waiting[first : first + _GROUP])
                predicted = [audit.sample.as_audited(each, audit.probe) for each in plain]
            examples = [example for example in predicted if isinstance(example, Example)]
            for method in (method for method in methods if first < most(method)):
                with meter.stage(INFO.name, cost(method, examples)):
                    found = isolating(examples, partial(resampler.twice, method))
                reruns[method] += [_NO_HEATMAPS if isinstance(pair, ModelFailed) else pair for pair in found]
            audit.forget()
    for method, pairs in reruns.items():
        _compare(method.name, pairs, audit.findings)


def _compare(method: str, pairs: Sequence[Rerun], findings: Findings) -> None:
    usable = [pair for pair in pairs if all(np.isfinite(scores).all() and np.ptp(scores) > 0 for scores in pair)]
    missing = len(pairs) - len(usable)
    reason = f"{missing} left out: a heatmap is constant, or not finite" if missing else None
    # Units that do not matter pull tau down however steady the rest are. The correlation is led by those that do.
    findings.estimate_mean(INFO, "correlation", np.array([np.corrcoef(*pair)[0, 1] for pair in usable]), reason, method)
    findings.estimate_mean(INFO, "tau", np.array([kendall(*pair)[0] for pair in usable]), reason, method)


CHECK = Check(
    INFO,
    before=_measure,
    unmet=_unmet,
    by_default=lambda audit: audit.traits.task.exclusive,
    # Whether a stochastic model's heatmaps repeat decides whether any other figure can be trusted.
    always=lambda audit: bool(audit.traits.samples),
)
