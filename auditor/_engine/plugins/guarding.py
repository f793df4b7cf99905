"""Stands between a plug-in and the audit. Whatever goes wrong in it names the plug-in and the row."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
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
    who = f"The plug-in method {name}"

    def attribute(probe: Probe, examples: Sequence[Example]) -> list[np.ndarray]:
        results = _results(who, function, grouped, probe, examples)
        return [_scores(who, result, example) for result, example in zip(results, examples, strict=True)]

    return attribute


def guarded_check(
    info: CheckInfo, function: Callable[..., Any], grouped: bool
) -> Callable[[Audit, Sequence[Explained], Sequence[Method]], None]:
    who = f"The plug-in check {info.name}"

    def measure(audit: Audit, group: Sequence[Explained], methods: Sequence[Method]) -> None:
        examples = [item.example for item in group]
        for method in methods:
            scores = [item.scores[method.name].copy() for item in group]  # other checks read them too
            results = _results(who, function, grouped, audit.probe, examples, scores)
            for example, result in zip(examples, results, strict=True):
                audit.findings.measure(example, info, method.name, _values(who, info, result, example), _UNDEFINED)

    return measure


def _results(
    who: str,
    function: Callable[..., Any],
    grouped: bool,
    probe: Probe,
    examples: Sequence[Example],
    *more: Sequence[Any],
) -> list[Any]:
    """One for each example."""
    if len(examples) > 1:
        if grouped:
            with suppress(_PluginFailed):  # then each is tried alone, to find the row
                return _called(who, function, True, probe, examples, *more)
        alone = [
            _called(who, function, grouped, probe, [each], *([own[at]] for own in more))
            for at, each in enumerate(examples)
        ]
        return _called(who, function, True, probe, examples, *more) if grouped else [result for (result,) in alone]
    return _called(who, function, grouped, probe, examples, *more) if examples else []


class _PluginFailed(AuditError):
    pass


def _called(
    who: str,
    function: Callable[..., Any],
    grouped: bool,
    probe: Probe,
    examples: Sequence[Example],
    *more: Sequence[Any],
) -> list[Any]:
    first = examples[0].record.row
    where = (
        f"row {first}" if len(examples) == 1 else f"a group of {len(examples)} examples that starts with row {first}"
    )
    arguments = [list(each) if grouped else each[0] for each in (examples, *more)]
    try:
        with probe.gradients():
            results = list(function(probe, *arguments)) if grouped else [function(probe, *arguments)]
    except (ModelFailed, OutOfTime):
        raise
    except AuditError as error:
        raise _PluginFailed(f"{who} failed on {where}. {error}", quote=error.quote) from error
    except (Exception, SystemExit) as error:
        if is_out_of_memory(error):
            raise
        # It has seen the text, so its own words may hold some.
        message = f"{who} failed on {where} ({_kind_and_line(error, function)}). Fix it there."
        raise _PluginFailed(message, quote=brief(error)) from error
    if len(results) != len(examples):
        raise _PluginFailed(f"{who} gave {counted(len(results), 'result')} for {where}. Return one for each example.")
    return results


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
