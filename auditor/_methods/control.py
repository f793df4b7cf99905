"""Random scores. They must land at chance, or the checks are biased."""

from auditor._catalog import CONTROL
from auditor._methods.method import Method, one_by_one

METHOD = Method(
    CONTROL,
    one_by_one(lambda probe, example: probe.rng(example, "control").random(len(example.units))),
    cost=lambda _, example: 1,
)
