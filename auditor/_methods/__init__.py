"""Attribution methods. Each gives one score per unit, for a group of examples at once."""

from auditor._methods import attention, attention_gradient, control, gradient, integrated_gradients, loo, shap
from auditor._methods.method import Method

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


def method_named(name: str) -> Method:
    if name.startswith("attention:"):
        return attention.one_layer(name)
    return next(method for method in METHODS if method.name == name)
