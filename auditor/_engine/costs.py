"""From the methods' bills to what the report says that each costs."""

from collections.abc import Sequence
from math import ceil

from auditor._core.audit import Audit
from auditor._core.billing import Bill
from auditor._core.method import Method
from auditor._core.model import Model, Traits
from auditor._results.run import Cost, Costs


def costs_of(audit: Audit, methods: Sequence[Method]) -> Costs:
    meter = audit.meter
    billed = {method: meter.bills[method.name] for method in methods if method.name in meter.bills}
    if meter.plain is None or not billed:
        return Costs(examples=0, prediction=None, methods={})
    some = next(iter(billed.values()))  # every method is billed for the same examples
    examples = sum(bill.examples for bill in some)
    length = sum(bill.plain_tokens for bill in some) / examples
    plain = Cost(passes=1, milliseconds=_milliseconds([meter.plain], length))

    def cost(method: Method, bills: Sequence[Bill]) -> Cost:
        predictions = 0 if method.reader else 1  # a reader's pass is the prediction's
        passes = predictions + sum(bill.tokens for bill in bills) / sum(bill.plain_tokens for bill in bills)
        own = _milliseconds(bills[1:] or bills, length)  # the first call pays for imports
        return Cost(passes=_rounded_up(passes), milliseconds=predictions * plain.milliseconds + own)

    # A plug-in that asks nothing of the probe may still run the module itself, where nothing counts it.
    counted = {method: bills for method, bills in billed.items() if any(bill.tokens for bill in bills)}
    return Costs(examples=examples, prediction=plain, methods={m.name: cost(m, bills) for m, bills in counted.items()})


def over_budget(audit: Audit, methods: Sequence[Method]) -> list[str]:
    """Those that are not known to fit it."""
    if (budget := audit.settings.budget) is None:
        return []
    fitting = costs_of(audit, methods).within(budget)
    return [method.name for method in methods if method.name not in fitting]


def can_be_fitted(audit: Audit) -> bool:
    """Whether `auditor fit` takes this model."""
    traits = audit.traits
    has_hash = type(audit.probe.model).weights_sha256 is not Model.weights_sha256  # to call it reads every weight
    return has_hash and not (traits.task.per_position or lacks_states(traits))


def lacks_states(traits: Traits) -> bool:
    if traits.task.generates:
        return not traits.sites
    return traits.no_gradients is not None and traits.no_gradients.code in ("no-embedding", "scripted")


def _milliseconds(bills: Sequence[Bill], length: float) -> float:
    return 1000 * length * sum(bill.seconds for bill in bills) / sum(bill.plain_tokens for bill in bills)


def _rounded_up(passes: float) -> float:
    """To the digits that are shown, so that a budget of the figure shown is enough."""
    return ceil(round(passes * 10, 6)) / 10 if passes < 10 else ceil(round(passes, 6))
