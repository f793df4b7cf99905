"""Does attention rank the words as gradients and leave-one-out do? (Jain and Wallace 2019.)"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from auditor._checks.erasure import ranking
from auditor._core.check import Check, Explained, Findings
from auditor._core.model import Example, Traits
from auditor._core.probe import Probe
from auditor._methods import loo
from auditor._methods.gradient import gradient

_CONSTANT = "one of the two rankings is constant"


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


def _measure(probe: Probe, group: Sequence[Explained], methods: Sequence[str], findings: Findings) -> None:
    for item, (groups, effect) in zip(group, loo.leave_one_out(probe, [item.example for item in group]), strict=True):
        example, no_gradients = item.example, probe.traits.no_gradients
        # The probability's gradient is this one times a constant, so it ranks alike and cannot saturate.
        slopes = None if no_gradients else np.abs(gradient(probe, example, fixed_attention=True).times_input)
        for method in methods:
            scores = np.abs(item.scores[method])  # a series' contributions have signs
            values = _compare(probe, example, "loo", np.bincount(groups, scores), effect.tvd)
            if slopes is None:
                findings.measure(example, "agreement", method, {"tau_gradient": None}, str(no_gradients))
            else:
                values |= _compare(probe, example, "gradient", scores, slopes)
                values["tau_gradient_loo"] = kendall(np.bincount(groups, slopes), effect.tvd)[0]
            for other in ("integrated-gradients", "shap"):
                if other in item.scores:
                    values[f"tau_{other.replace('-', '_')}"] = kendall(scores, np.abs(item.scores[other]))[0]
            findings.measure(example, "agreement", method, values, _CONSTANT)


def _cost(traits: Traits, example: Example, methods: Sequence[str]) -> float:
    return 2 * example.length  # leave-one-out has usually run already


CHECK = Check("agreement", _measure, _cost)
