"""Checks. Those listed here take examples with their scores; the rest take the data as a whole (estimates.py)."""

from auditor._checks import adversarial, agreement, completeness, erasure, permutation, plausibility, position

CHECKS = tuple(
    module.CHECK for module in (erasure, permutation, agreement, adversarial, position, plausibility, completeness)
)
