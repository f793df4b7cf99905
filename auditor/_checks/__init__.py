"""Checks. Each takes a group of examples with their scores, and records measurements."""

from auditor._checks import adversarial, agreement, completeness, erasure, permutation, plausibility

CHECKS = (erasure.CHECK, permutation.CHECK, agreement.CHECK, adversarial.CHECK, plausibility.CHECK, completeness.CHECK)
