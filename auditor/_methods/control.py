"""Random scores. They must land at chance, or the checks are biased."""

from auditor._config.definitions import CONTROL
from auditor._core.method import Method, one_by_one

METHOD = Method(
    CONTROL,
    one_by_one(lambda probe, example: probe.rng(example, "control").random(len(example.units))),
    cost=lambda _, example: 1,
)
