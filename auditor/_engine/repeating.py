"""Decides which methods are run again under noise, and measures their stability."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from time import perf_counter

import numpy as np

from auditor._checks import stability
from auditor._checks.estimates import Estimates
from auditor._core.method import Method
from auditor._core.model import Example
from auditor._core.probe import Probe
from auditor._core.resampler import Resampler
from auditor._core.sample import Sample
from auditor._engine.runner import OutOfTime, Runner
from auditor._engine.sources import Inputs
from auditor._models.discovery.dropout import with_dropout
from auditor._util.failures import ModelFailed, isolating

EXAMPLES = 512
DEAR_EXAMPLES = 16
_GROUP = 8
_NO_HEATMAPS = (np.full(1, np.nan),) * 2
_TOO_DEAR = "every sample would repeat all of its passes; name it in --methods or --require to pay for that"


def make_resampler(inputs: Inputs, methods: Sequence[Method], sample: Sample, probe: Probe) -> Resampler | None:
    """None if there is no noise to draw."""
    settings, noisy = inputs.settings, probe.model if probe.traits.samples else None
    if noisy is None and settings.samples:
        noisy = with_dropout(probe.model, settings.samples, sample.waiting[0])
    if noisy is None:
        return None
    traits, asked = noisy.traits, {*inputs.policy.require, *(settings.methods or ())}
    affordable = [m for m in methods if m.name in asked or not (m.many_passes and traits.samples_are_rows)]
    return Resampler(probe, noisy, [method.name for method in affordable if not method.unmet(traits)])


def measure_stability(
    methods: Sequence[Method], sample: Sample, runner: Runner, deadline: float, estimates: Estimates
) -> dict[str, str]:
    """Returns why some methods were left out. A first group is measured even past `deadline`."""
    resampler = runner.resampler
    assert resampler is not None
    noisy = resampler.probe().traits
    reruns: dict[Method, list[tuple[np.ndarray, np.ndarray]]] = {m: [] for m in methods if m.name in resampler.methods}

    def most(method: Method) -> int:
        return DEAR_EXAMPLES if method.many_passes or noisy.layers else EXAMPLES

    def cost(method: Method, examples: Sequence[Example]) -> float:
        return 2 * sum(method.cost(noisy, example) for example in examples)

    waiting = list(islice(sample.waiting, max(map(most, reruns), default=0)))
    runner.progress.begin("Measuring stability", sum(cost(method, waiting[: most(method)]) for method in reruns))
    with suppress(OutOfTime):
        for first in range(0, len(waiting), _GROUP):
            if first and perf_counter() > deadline:
                break
            with runner.stage("stability"):
                aimed = runner.probe.predict(waiting[first : first + _GROUP])
            examples = [example for example in aimed if isinstance(example, Example)]
            for method, pairs in reruns.items():
                if first < most(method):
                    with runner.stage("stability", cost(method, examples)):
                        found = isolating(examples, partial(resampler.twice, method))
                    pairs += [_NO_HEATMAPS if isinstance(pair, ModelFailed) else pair for pair in found]
            runner.forget()
    for method, pairs in reruns.items():
        stability.measure(method.name, pairs, estimates)
    return {method.name: method.unmet(noisy) or _TOO_DEAR for method in methods if method not in reruns}
