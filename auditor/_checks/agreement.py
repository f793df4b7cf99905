"""Does attention rank the words as gradients and leave-one-out do? (Jain and Wallace 2019.)"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from auditor._checks.erasure import ranking
from auditor._config.definitions import CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Check, Explained
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.model import Traits
from auditor._core.probe import Probe
from auditor._methods import loo
from auditor._methods.gradient import gradients
from auditor._util.causes import Cause

INFO = CheckInfo(
    "agreement",
    "Does attention rank {units} as gradients and leave-one-out do?",
    (
        Measure("tau_gradient", "Ranks like gradients", bounds=(-1, 1)),
        Measure("tau_loo", "Ranks like leave-one-out", bounds=(-1, 1)),
        Measure("tau_gradient_loo", "Gradients rank like leave-one-out, for scale", bounds=(-1, 1)),
        Measure("tau_integrated_gradients", "Ranks like integrated gradients", bounds=(-1, 1)),
        Measure("tau_shap", "Ranks like Shapley values", bounds=(-1, 1)),
        Measure("significant_gradient", "Ranks like gradients beyond chance (p < 0.05)", share=True),
        Measure("significant_loo", "Ranks like leave-one-out beyond chance (p < 0.05)", share=True),
        Measure("overlap_gradient", "Top fifth shared with gradients"),
        Measure("overlap_loo", "Top fifth shared with leave-one-out"),
    ),
    about="attention",
)

_OTHERS = ("integrated-gradients", "shap")
_CONSTANT = Cause("constant-ranking", "one of the two rankings is constant")


def kendall(one: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """Tau-b and its p-value; NaN where a side is constant."""
    from scipy.stats import kendalltau  # slow to import

    if not (np.ptp(one) > 0 and np.ptp(other) > 0):
        return np.nan, np.nan
    result = kendalltau(one, other)
    return float(result.statistic), float(result.pvalue)


def _compare(probe: Probe, example: Example, name: str, scores: np.ndarray, other: np.ndarray) -> dict[str, Any]:
    tau, p_value = kendall(scores, other)
    if np.isnan(tau):
        return dict.fromkeys((f"tau_{name}", f"significant_{name}", f"overlap_{name}"))
    fifth = -(-len(scores) // 5)
    tops = [set(ranking(probe, example, values)[:fifth]) for values in (scores, other)]
    return {
        f"tau_{name}": tau,
        f"significant_{name}": p_value < 0.05,
        f"overlap_{name}": len(tops[0] & tops[1]) / fifth,
    }


def _measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
    probe, findings = audit.probe, audit.findings
    examples, no_gradients = [item.example for item in group], probe.traits.no_gradients
    # The probability's gradient is this one times a constant, so it ranks alike and cannot saturate.
    # To hold a generator's weights fixed, a backward pass would keep every layer's whole attention: gigabytes.
    found = [None] * len(group) if no_gradients else gradients(probe, examples, not probe.traits.is_cross)
    for item, (groups, effect), gradient in zip(group, loo.leave_one_out(probe, examples), found, strict=True):
        example, slopes = item.example, None if gradient is None else np.abs(gradient.times_input)
        for method in (each.name for each in methods):
            scores = np.abs(item.scores[method])  # contributions have signs
            values = _compare(probe, example, "loo", np.bincount(groups, scores), effect.tvd)
            if slopes is None:
                findings.measure(example, INFO, method, {"tau_gradient": None}, no_gradients)
            else:
                values |= _compare(probe, example, "gradient", scores, slopes)
                values["tau_gradient_loo"] = kendall(np.bincount(groups, slopes), effect.tvd)[0]
            for other in _OTHERS:
                if other in item.scores:
                    values[f"tau_{other.replace('-', '_')}"] = kendall(scores, np.abs(item.scores[other]))[0]
            findings.measure(example, INFO, method, values, _CONSTANT)


def _cost(traits: Traits, example: Example, methods: Sequence[Method]) -> float:
    return 2 * example.length  # leave-one-out has usually run already


CHECK = Check(INFO, on_examples=_measure, cost=_cost, reads=_OTHERS)
