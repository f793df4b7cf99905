"""Checks. Each file gives its `CHECK`, and they run and are listed in this order."""

from importlib import import_module

from auditor._core.check import Check

_FILES = (
    "erasure",
    "permutation",
    "citations",
    "agreement",
    "adversarial",
    "position",
    "plausibility",
    "sparsity",
    "randomisation",
    "completeness",
    "regression",
    "citations_regression",
    "slices",
    "stability",
    "ranking",
    "answers",
    "memory",
    "calibration",
    "abstention",
    "invariance",
    "heads",
)
CHECKS: tuple[Check, ...] = tuple(import_module(f"{__name__}.{file}").CHECK for file in _FILES)
