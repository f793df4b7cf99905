"""Attribution methods. Each gives one score per unit, for a group of examples at once."""

from collections.abc import Collection, Sequence

from auditor._core.method import Method
from auditor._core.model import Example, Traits
from auditor._methods import attention, attention_gradient, control, gradient, integrated_gradients, loo, shap

METHODS = (
    attention.ATTENTION,
    attention.ROLLOUT,
    attention_gradient.METHOD,
    gradient.GRADIENT,
    gradient.GRADIENT_NORM,
    integrated_gradients.METHOD,
    loo.METHOD,
    shap.METHOD,
    control.METHOD,
)


def method_named(name: str, series: bool = False) -> Method:
    if series and name == "attention":
        return attention.CONTRIBUTIONS
    if name.startswith("attention:"):
        return attention.one_layer(name)
    return next(method for method in METHODS if method.name == name)


def grouping_notes(examples: Sequence[Example], methods: Collection[str], traits: Traits) -> list[str]:
    inputs, units = ("series", "cells") if traits.series else ("texts", "words")
    notes = []
    for method, most in (("loo", loo.most_groups(traits)), ("shap", shap.MAX_PLAYERS)):
        if method == "shap" and traits.series and any(len({unit.segment for unit in e.units}) > 1 for e in examples):
            notes += ["shap scored whole variables, and gave each cell an equal part."] if method in methods else []
        elif method in methods and any(len(example.units) > most for example in examples):
            notes.append(f"On {inputs} of over {most} {units}, {method} scored {most} groups of neighbouring {units}.")
    return notes
