"""What a generator's pass shows of each source: every head's attention to it from the statement."""

import numpy as np

from auditor._core.example import Example
from auditor._core.probe import Probe
from auditor._methods.fitted.signals import by_unit


def head_features(probe: Probe, example: Example) -> np.ndarray:
    """`[features, units]`: as they are, so that a head which looks elsewhere says little; and each scaled alone."""
    heads = by_unit(example, np.concatenate([site.read for site in probe.attention(example)]))
    largest = heads.max(-1, keepdims=True).clip(min=1e-12)
    return np.vstack([heads / largest.max(), heads / largest]).astype(np.float32)
