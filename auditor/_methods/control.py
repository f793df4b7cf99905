"""Random scores. They must land at chance, or the checks are biased."""

from auditor._config.definitions import MethodInfo
from auditor._core.method import Method, one_by_one

RANDOM = Method(
    MethodInfo("random", control=True),
    one_by_one(lambda probe, example: probe.rng(example, "control").random(len(example.units))),
    uses_model=False,
    caveats=lambda *_: ["random is the control: its scores mean nothing."],
)
METHODS = (RANDOM,)
