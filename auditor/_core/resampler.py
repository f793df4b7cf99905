"""Runs a method again under other samples of the model's noise."""

from collections.abc import Collection, Sequence

import numpy as np

from auditor._config.settings import Settings
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.model import Model
from auditor._core.probe import Probe
from auditor._util.causes import Cause

SPREAD_DRAWS = 8
_FIRST_SINGLE_DRAW = 1_000_000  # apart from the draws of whole sets
_NO_NOISE = Cause("no-noise", "the model has no noise; --samples N turns its dropout on", "user")
_NO_DROPOUT = Cause("no-dropout", "the model has no dropout for --samples to turn on")


def no_samples(settings: Settings) -> Cause:
    """Why an audit has no resampler."""
    return _NO_DROPOUT if settings.samples else _NO_NOISE


class Resampler:
    def __init__(self, audited: Probe, noisy: Model, methods: Collection[str]) -> None:
        """`noisy` is the audited model if that is stochastic, or else the same with its dropout on."""
        self._audited, self._noisy, self.methods = audited, noisy, methods
        self.traits, self.samples = noisy.traits, noisy.traits.samples
        self._probes: dict[tuple[int, int], Probe] = {}

    def probe(self, draw: int = 0, samples: int | None = None) -> Probe:
        key = draw, samples or self.samples
        if key not in self._probes:
            self._probes[key] = self._audited.resampled(self._noisy, *key)
        return self._probes[key]

    def forget(self) -> None:
        self._probes.clear()

    def twice(self, method: Method, examples: Sequence[Example]) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each example's heatmap under two independent sets of samples."""
        if not self._noisy.traits.samples_are_rows:
            return list(zip(*(self._under(method, examples, draw, self.samples) for draw in (0, 1)), strict=True))
        return [(self._in_parts(method, example, 0), self._in_parts(method, example, 1)) for example in examples]

    def spreads(self, method: Method, examples: Sequence[Example]) -> list[np.ndarray] | None:
        """Each unit's standard deviation from one sample to the next."""
        if method.name not in self.methods or self.samples < 2:
            return None
        if method.each_sample:
            probe = self.probe()
            return [method.each_sample(probe, example).std(0, ddof=1) for example in probe.adopt(examples)]
        draws = range(_FIRST_SINGLE_DRAW, _FIRST_SINGLE_DRAW + min(self.samples, SPREAD_DRAWS))
        by_draw = [self._under(method, examples, draw, 1) for draw in draws]
        return [np.std(heatmaps, axis=0, ddof=1) for heatmaps in zip(*by_draw, strict=True)]

    def _under(self, method: Method, examples: Sequence[Example], draw: int, samples: int) -> list[np.ndarray]:
        probe = self.probe(draw, samples)
        return method.attribute(probe, probe.adopt(examples))

    def _in_parts(self, method: Method, example: Example, half: int) -> np.ndarray:
        """A backward pass holds all of its samples in memory, so a long text's are taken a few at a time."""
        most = max(1, self._audited.traits.batch_tokens // 2 // example.length)
        sizes = [min(most, self.samples - first) for first in range(0, self.samples, most)]
        parts = [self._under(method, [example], 2 * part + half, size)[0] for part, size in enumerate(sizes)]
        return np.average(parts, axis=0, weights=sizes)
