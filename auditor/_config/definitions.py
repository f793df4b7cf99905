"""What each method and measure is called and means. Judging needs this, but not the code that measures."""

import re
from dataclasses import dataclass
from math import log

from auditor._util.errors import unknown_name


@dataclass(frozen=True)
class MethodInfo:
    name: str
    reads_attention: bool = False
    opt_in: bool = False


METHODS = (
    MethodInfo("attention", reads_attention=True),
    MethodInfo("rollout", reads_attention=True),
    MethodInfo("attention-gradient", reads_attention=True, opt_in=True),
    MethodInfo("gradient"),
    MethodInfo("gradient-norm"),
    MethodInfo("integrated-gradients"),
    MethodInfo("loo"),
    MethodInfo("shap"),
    MethodInfo("custom", opt_in=True),
    MethodInfo("random"),
)
CONTROL = "random"
MODEL = "model"  # stands in the place of a method, in the rows that are about the model itself


@dataclass(frozen=True)
class Measure:
    """One number per example, averaged in the summary; or one for the whole data set."""

    check: str
    name: str
    bounds: tuple[float, float] | None = (0.0, 1.0)
    share: bool = False  # every value is 0 or 1
    higher_is_better: bool = True
    threshold: float | None = None
    needs_reaction: bool = False  # defined only on examples that react to erasure
    in_output_units: bool = False  # has no bounds when the model's output is a score
    lower_bound_if: str | None = None  # the measure that marks values as mere lower bounds
    paired: bool = False  # a change from the baseline, which passes unless it is proven too large

    @property
    def path(self) -> str:
        return f"{self.check}.{self.name}"


ABSTAINING = (10, 20, 30)  # percent of the cases
BY_MARGIN = "_by_margin"  # ends the names for abstaining on the probability alone; the others abstain on its spread
_SIGNED = (-1.0, 1.0)
MEASURES = (
    Measure("erasure", "win_hiding", threshold=2 / 3, needs_reaction=True),
    Measure("erasure", "win_keeping", threshold=2 / 3, needs_reaction=True),
    Measure("erasure", "win_rate", needs_reaction=True),
    Measure("erasure", "reacts", share=True),
    Measure("erasure", "comprehensiveness", _SIGNED, in_output_units=True),
    Measure("erasure", "sufficiency", _SIGNED, higher_is_better=False, in_output_units=True),
    Measure("erasure", "gain", _SIGNED, in_output_units=True),
    Measure("permutation", "moved", share=True, threshold=2 / 3, needs_reaction=True),
    Measure("permutation", "tvd", in_output_units=True),
    Measure("permutation", "uniform_tvd", in_output_units=True),
    Measure("agreement", "tau_gradient", _SIGNED),
    Measure("agreement", "tau_loo", _SIGNED),
    Measure("agreement", "tau_gradient_loo", _SIGNED),
    Measure("agreement", "tau_integrated_gradients", _SIGNED),
    Measure("agreement", "tau_shap", _SIGNED),
    Measure("agreement", "significant_gradient", share=True),
    Measure("agreement", "significant_loo", share=True),
    Measure("agreement", "overlap_gradient"),
    Measure("agreement", "overlap_loo"),
    Measure("adversarial", "jsd", (0.0, log(2)), higher_is_better=False, lower_bound_if="searched"),
    Measure("adversarial", "tvd", higher_is_better=False),
    Measure("adversarial", "searched", share=True, higher_is_better=False),
    Measure("position", "excess_bias", _SIGNED, higher_is_better=False),
    Measure("position", "excess_start", _SIGNED, higher_is_better=False),
    Measure("position", "excess_end", _SIGNED, higher_is_better=False),
    Measure("position", "outer_attention", higher_is_better=False),
    Measure("position", "outer_evidence", higher_is_better=False),
    Measure("plausibility", "auprc"),
    Measure("plausibility", "token_f1"),
    Measure("completeness", "error", None, higher_is_better=False),
    Measure("completeness", "missed", share=True, higher_is_better=False),
    Measure("completeness", "steps", None, higher_is_better=False),
    Measure("regression", "win_rate_change", _SIGNED, threshold=-0.05, needs_reaction=True, paired=True),
    Measure("stability", "correlation", _SIGNED),
    Measure("stability", "tau", _SIGNED),
    Measure("ranking", "map"),
    Measure("ranking", "mrr"),
    Measure("ranking", "top_1"),
    Measure("calibration", "ece", higher_is_better=False),
    Measure("calibration", "brier", (0.0, 2.0), higher_is_better=False),
    Measure("calibration", "auroc"),
    *(
        Measure("abstention", name + ending, higher_is_better=name == "recall")
        for ending in ("", *(f"_at_{percent}{rule}" for rule in ("", BY_MARGIN) for percent in ABSTAINING))
        for name in ("error_rate", "false_negatives", "recall")
    ),
)

REGRESSION = "regression"
MIN_PAIRED = 128  # examples shared with the baseline; on fewer, even a large drop could go unproven
MODEL_CHECKS = ("ranking", "calibration", "abstention")
WHOLE_DATA_CHECKS = ("stability", *MODEL_CHECKS)
CHECKS = tuple(dict.fromkeys(measure.check for measure in MEASURES))
GATING_CHECKS = ("erasure", "permutation")


def method_info(name: str) -> MethodInfo:
    if re.fullmatch(r"attention:[1-9][0-9]*(\.[1-9][0-9]*)?", name):  # one layer, or one head of it
        return MethodInfo(name, reads_attention=True, opt_in=True)
    for method in METHODS:
        if method.name == name:
            return method
    raise unknown_name("method", name, (method.name for method in METHODS))


def known_check(name: str) -> str:
    if name not in CHECKS:
        raise unknown_name("check", name, CHECKS)
    return name


def measures_of(check: str) -> tuple[Measure, ...]:
    return tuple(measure for measure in MEASURES if measure.check == check)


def measure_at(path: str) -> Measure:
    """The measure named "check.measure"."""
    for measure in MEASURES:
        if measure.path == path:
            return measure
    check, dot, _ = path.partition(".")
    near = measures_of(known_check(check)) if dot or check in CHECKS else MEASURES
    raise unknown_name("measure", path, (measure.path for measure in near))


def concerns(check: str, method: str) -> bool:
    """Whether the check's question makes sense for this method, on any model."""
    if check in MODEL_CHECKS or method == MODEL:
        return check in MODEL_CHECKS and method == MODEL
    if check == "stability":
        return method not in (CONTROL, "custom")
    if check in ("erasure", "plausibility", REGRESSION):
        return True
    if check == "completeness":
        return method == "integrated-gradients"
    if check == "adversarial":
        return method == "attention"
    return method_info(method).reads_attention
