"""Stands between a plug-in and the audit. Whatever goes wrong in it names the plug-in and the row."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import isnan
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from auditor._config.definitions import CheckInfo, Measure
from auditor._core.audit import Audit
from auditor._core.check import Explained
from auditor._core.devices import is_out_of_memory
from auditor._core.example import Example
from auditor._core.meter import OutOfTime
from auditor._core.method import Attribute, Method
from auditor._core.probe import Probe
from auditor._util.causes import Cause
from auditor._util.errors import AuditError, brief, kind_and_place
from auditor._util.failures import ModelFailed
from auditor._util.wording import counted

_UNDEFINED = Cause("plugin-undefined", "the check gave no value")
_SLACK = 1e-6  # of a measure's range, for rounding


def guarded_method(name: str, function: Callable[..., Any], grouped: bool) -> Attribute:
    plugin = _Plugin(f"The plug-in method {name}", function, grouped)

    def attribute(probe: Probe, examples: Sequence[Example]) -> list[np.ndarray]:
        results = plugin.results(probe, [(example,) for example in examples])
        return [_scores(plugin.who, result, example) for result, example in zip(results, examples, strict=True)]

    return attribute


def guarded_check(
    info: CheckInfo, function: Callable[..., Any], grouped: bool
) -> Callable[[Audit, Sequence[Explained], Sequence[Method]], None]:
    plugin = _Plugin(f"The plug-in check {info.name}", function, grouped)

    def measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
        for method in methods:
            # Copies, since other checks read the scores too.
            results = plugin.results(audit.probe, [(item.example, item.scores[method.name].copy()) for item in group])
            for item, result in zip(group, results, strict=True):
                values = _values(plugin.who, info, result, item.example)
                audit.findings.measure(item.example, info, method.name, values, _UNDEFINED)

    return measure


class _PluginFailed(AuditError):
    pass


@dataclass(frozen=True)
class _Plugin:
    who: str
    function: Callable[..., Any]
    grouped: bool

    def results(self, probe: Probe, calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        """One for each of `calls`, which is an example with any further arguments."""
        before = _state(probe, calls)
        results = self._in_turn(probe, calls)
        if _state(probe, calls) != before:  # all that is measured afterwards would be of another model
            raise AuditError(
                f"{self.who} changed the module's weights, mode or hooks, or an example's inputs, in the group that "
                f"starts with row {calls[0][0].record.row}. Undo that before it returns, or work on a copy."
            )
        return results

    def _in_turn(self, probe: Probe, calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        if self.grouped and len(calls) > 1:
            try:
                return self._called(probe, calls)
            except _PluginFailed:
                for call in calls:  # to find the row at fault
                    self._called(probe, [call])
                raise
        return [self._called(probe, [call])[0] for call in calls]

    def _called(self, probe: Probe, calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        where = f"row {calls[0][0].record.row}" + (f" and {len(calls) - 1} more together" if len(calls) > 1 else "")
        try:
            with probe.gradients():
                if self.grouped:
                    results = list(self.function(probe, *map(list, zip(*calls, strict=True))))
                else:
                    results = [self.function(probe, *calls[0])]
        except (ModelFailed, OutOfTime):
            raise
        except AuditError as error:
            raise _PluginFailed(f"{self.who} failed on {where}. {error}", quote=error.quote) from error
        except (Exception, SystemExit) as error:
            if is_out_of_memory(error):
                raise
            # It has seen the text, so its own words may hold some.
            message = f"{self.who} failed on {where} ({_kind_and_line(error, self.function)}). Fix it there."
            raise _PluginFailed(message, quote=brief(error)) from error
        if len(results) != len(calls):
            raise _PluginFailed(f"{self.who} gave {counted(len(results), 'result')} for {where}. Return one for each.")
        return results


def _state(probe: Probe, calls: Sequence[tuple[Any, ...]]) -> object:
    parts = [(part.training, len(part._forward_hooks), len(part._forward_pre_hooks)) for part in probe.module.modules()]
    weights = [(id(each), each.is_inference() or each._version) for each in probe.module.parameters()]
    return parts, weights, [values.tobytes() for example, *_ in calls for values in example.inputs.values()]


def _kind_and_line(error: BaseException, function: Callable[..., Any]) -> str:
    own_file = getattr(getattr(function, "__code__", None), "co_filename", None)
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == own_file]
    return f"{type(error).__name__} at {Path(str(own_file)).name}:{lines[-1]}" if lines else kind_and_place(error)


def _numbers(result: Any) -> np.ndarray | None:
    with suppress(TypeError, ValueError, RuntimeError):
        numbers = np.array(result.detach().cpu().double().numpy() if isinstance(result, Tensor) else result)
        if numbers.dtype.kind in "biuf":
            return numbers.astype(np.float64)
    return None


def _scores(who: str, result: Any, example: Example) -> np.ndarray:
    scores, units = _numbers(result), len(example.units)
    if scores is not None and scores.shape == (units,):
        return scores
    if scores is None:
        what = f"a {type(result).__name__} that is not of numbers"
    else:
        what = counted(len(scores), "score") if scores.ndim == 1 else f"an array of shape {scores.shape}"
    raise AuditError(
        f"{who} gave {what} for row {example.record.row}, which has {units} units. Return one score for each of "
        "example.units; example.per_unit sums scores of tokens into those."
    )


def _values(who: str, info: CheckInfo, result: Any, example: Example) -> dict[str, float | None]:
    names, row = [measure.name for measure in info.measures], example.record.row
    if result is None or (len(names) == 1 and not isinstance(result, Mapping)):
        result = dict.fromkeys(names, result)
    if not isinstance(result, Mapping) or set(result) != set(names):
        raise AuditError(
            f"{who} did not give its measures for row {row}. Return a dict with the keys {', '.join(names)}."
        )
    values: dict[str, float | None] = {}
    for measure in info.measures:
        number = np.array(np.nan) if result[measure.name] is None else _numbers(result[measure.name])
        if number is None or number.size != 1:
            raise AuditError(f"{who} gave no single number as {measure.name} for row {row}. Return one, or None.")
        values[measure.name] = value = number.item()
        # An interval that trusts false bounds would be wrong with no error.
        if not isnan(value) and not _is_allowed(measure, value):
            allowed = "0 or 1" if measure.share else f"within {measure.bounds}" if measure.bounds else "finite"
            raise AuditError(
                f"{who} gave {measure.name} = {value:g} for row {row}, which is not {allowed}. Mend it, or its bounds."
            )
    return values


def _is_allowed(measure: Measure, value: float) -> bool:
    if measure.share:
        return value in (0, 1)
    if measure.bounds is None:
        return bool(np.isfinite(value))
    least, most = measure.bounds
    return least - _SLACK * (most - least) <= value <= most + _SLACK * (most - least)
