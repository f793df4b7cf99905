"""`auditor.wrap_series`: a user's own time series module, with what it takes to call it."""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from torch import nn

from auditor._config.class_names import class_names
from auditor._config.settings import Settings
from auditor._core.input_kind import LONGEST
from auditor._core.model import Provenance
from auditor._data.series import SeriesDataset, column_order
from auditor._models.data_shape import DataShape, NeedsSeries
from auditor._models.inputs.cells import Cells
from auditor._models.loaded import LoadedModel
from auditor._models.meaning import OUTPUTS, TASKS, Stated
from auditor._models.series.heatmap import HEATMAPS
from auditor._models.series.running import EXTRAS, LENGTHS, Calling
from auditor._models.series.verify import Asked, verify
from auditor._util.errors import AuditError, unknown_name
from auditor._util.wording import counted

Numbers = Any  # one for all the variables; or one for each, in an array or by name


@dataclass(frozen=True)
class WrappedSeries:
    """What `wrap_series` returns: pass it to `audit`, or return it from a loader."""

    module: nn.Module
    calling: Calling
    stated: Stated
    variables: tuple[str, ...] | None
    mean: Numbers
    std: Numbers
    missing: Numbers
    pad_to: int | None
    pad_left: bool
    attention: str | int | None
    heatmap: str | None

    def loaded(self, name: str | None, settings: Settings, shape: DataShape) -> LoadedModel:
        provenance = Provenance(name or type(self.module).__name__, type(self.module).__name__, {"sha256": None})
        if not isinstance(dataset := shape.dataset, SeriesDataset):
            remedy = "Give it" if dataset else "Audit it with `auditor check`, on"
            raise NeedsSeries(
                f"{provenance.name} reads time series, not texts. {remedy} records with a 'series', "
                "or a table with the columns 'id' and 'step'."
            )
        known = self.variables or ()
        order = column_order(dataset, len(known) or dataset.variables.count, known, "the model")
        names = dataset.variables.names or known or tuple(f"variable {at + 1}" for at in order)
        if dataset.variables.names and not known and len(names) > 1:
            provenance.notes.append("The variables went to the model in the data's order; `variables=` sets another.")
        mean, std, fill = (
            _for_each(option, usual if given is None else given, known or names)
            for option, given, usual in (("mean", self.mean, 0), ("std", self.std, 1), ("missing", self.missing, 0))
        )
        if not np.isfinite([mean, std]).all() or not (std > 0).all() or np.isinf(fill).any():
            raise AuditError("`mean`, `std` and `missing` take finite numbers, and each `std` must be above 0.")
        scaling = hashlib.sha256(np.stack([order, mean, std, fill]).tobytes()).hexdigest()
        provenance.facts |= {"variables": list(names), "scaling_sha256": scaling}
        cells = Cells(
            lambda values: (values - mean) / std,
            self.pad_to,
            tuple(names),
            tuple(order),
            np.nan,
            self._hidden_by(fill),
            padded=bool(self.pad_to),
            pad_left=self.pad_left,
        )
        guessed = self.mean is None and self.missing is None and not self.calling.takes_mask
        asked = Asked(self.stated.under(settings, shape), self.attention, self.heatmap, guessed, borrowed=name is None)
        return LoadedModel(
            cells, provenance, partial(verify, self.module, self.calling, cells, fill, asked, provenance)
        )

    def _hidden_by(self, fill: np.ndarray) -> str:
        if self.calling.takes_mask or fill.any():
            return "making them missing"
        return "putting 0 in their place" if self.mean is None else Cells.hidden_by


def wrap_series(
    net: nn.Module,
    labels: Sequence[str] | None = None,
    call: Callable[..., Any] | None = None,
    *,
    variables: Sequence[str] | None = None,
    mean: Numbers = None,
    std: Numbers = None,
    missing: Numbers = None,
    pad_to: int | None = None,
    pad_left: bool = False,
    attention: str | int | None = None,
    heatmap: str | None = None,
    task: str | None = None,
    output: str | None = None,
) -> WrappedSeries:
    """Makes an unedited time series module auditable.

    labels: the class names, in the order of the outputs.
    call: `call(net, x)` returns logits; `x` is `[rows, steps, variables]`, earliest step first. If it names them, it
        also gets `mask`, shaped like `x` with 1 where a value is observed, and `lengths`.
    variables: their names, in the model's order.
    mean, std: from training, for each variable. The model gets `(value - mean) / std`.
    missing: what the model then gets for a missing or hidden value; 0 by default. NaN leaves it to `call`.
    pad_to: the number of steps that every series is cut to, or padded to with missing values.
    pad_left: the padding goes before the first step.
    attention: which of several attentions to audit: a submodule's name, or a number from 1.
    heatmap: "weights" of the steps, or each cell's "contributions" to the logit, which is the default for RETAIN.
    task: "classes", "multi-label" or "score", where the output does not tell.
    output: "logits" or "probabilities", where the output does not tell.
    """
    if not isinstance(net, nn.Module):
        raise AuditError(
            f"auditor.wrap_series takes a torch.nn.Module, not a {type(net).__name__}. Build the model first."
        )
    net = getattr(net, "_orig_mod", net)  # a compiled module hides its calls
    if isinstance(net, nn.DataParallel | nn.parallel.DistributedDataParallel) and call is None:
        net = net.module
    for kind, value, choices in (("task", task, TASKS), ("output", output, OUTPUTS), ("heatmap", heatmap, HEATMAPS)):
        if value is not None and value not in choices:
            raise unknown_name(kind, value, choices)
    if pad_to is not None and (type(pad_to) is not int or not 0 <= pad_to <= LONGEST):
        raise AuditError(f"`pad_to` takes a length of up to {LONGEST:,} steps.")
    if isinstance(attention, str) and attention not in (parts := [name for name, _ in net.named_modules() if name]):
        raise unknown_name("submodule", attention, parts)
    if variables is None:  # statistics from a data frame bring their names
        variables = next((list(each.keys()) for each in (mean, std) if _has_names(each)), None)
    names = None if variables is None else tuple(map(str, variables))
    if isinstance(variables, str) or (names and len(set(names)) < len(names)):
        raise AuditError("`variables` takes a list of different names, in the order of the model's inputs.")
    stated = Stated("auditor.wrap_series", None if labels is None else class_names(labels), task, output)
    calling = _calling(net, call)
    return WrappedSeries(net, calling, stated, names, mean, std, missing, pad_to or None, pad_left, attention, heatmap)


def _calling(net: nn.Module, call: Callable[..., Any] | None) -> Calling:
    """A `mask` of `forward` may be of cells or of steps, and 1 may mean either thing, so none is made up."""
    try:
        parameters = list(inspect.signature(call or net.forward).parameters.values())[2 if call else 1 :]
    except (TypeError, ValueError):
        parameters = []
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    extras = tuple(each.name for each in named if each.name in (EXTRAS if call else LENGTHS))
    if unknown := [each.name for each in named if each.name not in extras and each.default is each.empty]:
        raise AuditError(
            f"{'`call`' if call else 'The model'} needs `{unknown[0]}` besides the series. Make it in a function such "
            "as call=lambda net, x, mask, lengths: net(x, ...), where `mask` is 1 for each observed value."
        )
    unused = next((each.name for each in named if "mask" in each.name and each.name not in extras), None)
    return Calling(call or (lambda module, series, **rest: module(series, **rest)), extras, unused)


def _has_names(numbers: Any) -> bool:
    return hasattr(numbers, "keys") and all(isinstance(name, str) for name in list(numbers.keys()))


def _for_each(option: str, given: Any, names: Sequence[str]) -> np.ndarray:
    try:
        listed = [given[name] for name in names] if _has_names(given) else given
        numbers = np.array(listed.tolist() if hasattr(listed, "tolist") else listed, dtype=np.float64)
        return np.broadcast_to(numbers.ravel(), len(names)).copy()
    except (KeyError, TypeError, ValueError):
        raise AuditError(
            f"`{option}` takes one number, or one for each of the {counted(len(names), 'variable')}, in the model's "
            "order or by name."
        ) from None
