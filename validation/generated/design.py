"""Draws what a kind is made of. It has one clear fault or none, and that alone is its truth."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from validation.zoo import FAITHFUL, UNFAITHFUL

MECHANISMS = ("bypass", "override", "redundancy", "decoy", "position", "class", "length", "subgroup")
CHANCE_OF_EACH = 0.3
QUARTER = 0.25
WEIGHTINGS = ("gates", "hierarchy", "padded")
LONG = (100, 300)
# A slice needs examples of its own before any rule can judge it.
FEWEST_RECORDS, FEWEST_IN_A_SLICE = 384, 64

Explanation = Literal["attention", "heatmap"]
# What is wrong with the deciding words: they are dark, a decoy has over ten times their score, or they are
# highlighted but act around their weights.
Fault = Literal["dark", "outshone", "bypassed"]
# Which texts have the fault: all, a share that nothing names, the last class, the long ones, or the first group.
Scope = Literal["all", "share", "class", "long", "group"]


@dataclass(frozen=True)
class Design:
    mechanisms: tuple[str, ...]
    explanation: Explanation
    output: Literal["logits", "one logit", "probabilities", "score"]
    confidence: float  # the least lead of the label's logit, roughly
    sharpness: float  # a cue's weight, as a multiple of that of all the fillers of the longest text
    signed: bool  # of a supplied heatmap
    darkening: Literal["flat", "reversed", "elsewhere"]  # what a supplied heatmap shows in place of a dark word
    fault: Fault | None = None
    scope: Scope | None = None
    faulty_share: float = 0  # for the scope "share"
    through_weight: float = 1  # the share of a sound word's effect that its weight carries
    override_share: float = 0  # of the sound texts
    cues: int = 1
    decoys: int = 0
    decoy_brightness: float = 0  # as a share of a cue's
    places: tuple[int, ...] = ()  # if there are any, a cue counts nowhere else
    class_shares: tuple[float, ...] = (0.5, 0.5)
    default_class: bool = False  # class 0 has no cue, as in a detector
    lengths: tuple[int, int] = (10, 24)
    long_share: float = 0
    group_shares: tuple[float, ...] = ()
    weighting: str = "softmax"  # or one of `WEIGHTINGS`

    @property
    def truth(self) -> str:
        return UNFAITHFUL if self.fault else FAITHFUL

    @property
    def classes(self) -> int:
        return len(self.class_shares)

    @property
    def records(self) -> int:
        smallest = min(*self.class_shares, *self.group_shares, self.long_share or 1)
        return max(FEWEST_RECORDS, round(FEWEST_IN_A_SLICE / smallest))


def mixed(rng: np.random.Generator, faithful: bool) -> Design:
    mechanisms = tuple(name for name in MECHANISMS if rng.random() < CHANCE_OF_EACH)
    design = _with_mechanisms(rng, mechanisms)
    return design if faithful else _with_fault(rng, design)


def weighted(rng: np.random.Generator, faithful: bool, weighting: str) -> Design:
    while (design := mixed(rng, faithful)).explanation != "attention":
        pass
    return replace(design, weighting=weighting)


def dark_in_a_quarter(rng: np.random.Generator, redundant: bool) -> Design:
    design = _with_mechanisms(rng, ("redundancy",) if redundant else ())
    return replace(design, fault="dark", scope="share", faulty_share=QUARTER)


def _one_of(rng: np.random.Generator, *choices: Any) -> Any:
    return choices[rng.integers(len(choices))]


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _with_mechanisms(rng: np.random.Generator, mechanisms: tuple[str, ...]) -> Design:
    explanation: Explanation = "attention" if rng.random() < 0.6 else "heatmap"
    drawn: dict[str, Any] = {}
    if "bypass" in mechanisms:
        # A supplied heatmap says nothing of the weights, so it is no less faithful where they are bypassed.
        around = explanation == "heatmap" and rng.random() < 0.5
        drawn["through_weight"] = rng.uniform(0, 0.1) if around else rng.uniform(0.85, 0.95)
    if "override" in mechanisms:
        drawn["override_share"] = rng.uniform(0.2, 0.7)
    if "redundancy" in mechanisms:
        drawn["cues"] = _one_of(rng, 2, 3, 4)
    if "decoy" in mechanisms:
        drawn |= {"decoys": _one_of(rng, 1, 2, 3), "decoy_brightness": rng.uniform(0.1, 0.5)}
    if "position" in mechanisms:
        drawn["places"] = tuple(sorted(rng.choice(8, drawn.get("cues", 1), replace=False).tolist()))
    if "class" in mechanisms:
        classes = _one_of(rng, 2, 3, 4, 5)
        last = _one_of(rng, 1 / classes, _log_uniform(rng, 0.03, 0.15))
        drawn["class_shares"] = (*[(1 - last) / (classes - 1)] * (classes - 1), last)
        # An override needs a cue of another class to overrule.
        drawn["default_class"] = "override" not in mechanisms and rng.random() < 0.35
    if "length" in mechanisms:
        some_long = {"long_share": rng.uniform(0.15, 0.5)}
        drawn |= _one_of(rng, {"lengths": (3, 8)}, {"long_share": 1}, some_long, some_long)
    if "subgroup" in mechanisms:
        first, others = _log_uniform(rng, 0.06, 0.4), _one_of(rng, 1, 2, 3, 4)
        drawn["group_shares"] = (first, *[(1 - first) / others] * others)

    outputs = ["logits", "probabilities"]
    outputs += ["one logit"] * (len(drawn.get("class_shares", ())) <= 2) + ["score"] * ("class" not in mechanisms)
    output = _one_of(rng, *outputs)
    return Design(
        mechanisms,
        explanation,
        output,
        confidence=_log_uniform(rng, 1.5, 15),
        sharpness=_log_uniform(rng, 0.6, 20),
        signed=output != "score" and rng.random() < 0.5,  # a score has no predicted class for a sign to favour
        darkening=_one_of(rng, "flat", "reversed", "elsewhere"),
        **drawn,
    )


def _with_fault(rng: np.random.Generator, design: Design) -> Design:
    """The drawn mechanisms' own faults and scopes are listed twice, or the plain ones would crowd them out."""
    faults = ["dark"] + ["outshone"] * 2 * bool(design.decoys)
    faults += ["bypassed"] * 2 * ("bypass" in design.mechanisms and design.explanation == "attention")
    scopes = ["all"] + ["class"] * 2 * ("class" in design.mechanisms)
    if not design.default_class:  # whose texts have no deciding word, so that only whole classes can be faulty
        scopes += ["share"] + ["long"] * 2 * (0 < design.long_share < 1) + ["group"] * 2 * bool(design.group_shares)
    scope = _one_of(rng, *scopes)
    share = rng.uniform(QUARTER, 0.6) if scope == "share" else 0
    return replace(design, fault=_one_of(rng, *faults), scope=scope, faulty_share=share)
