"""`@auditor.method` and `@auditor.check`. They return the very types that the built-in ones are."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from math import isfinite
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from auditor._config.definitions import CheckInfo, Measure, MethodInfo
from auditor._core.check import Check
from auditor._core.method import Method
from auditor._core.model import Traits
from auditor._engine.plugins.guarding import guarded_check, guarded_method
from auditor._util.causes import Cause
from auditor._util.errors import AuditError, unknown_name

Function = Callable[..., Any]
Part = TypeVar("Part", Method, Check)

_NAME = re.compile(r"[^\W\d][\w-]{0,39}")
_NEEDS: dict[str, Callable[[Traits], Cause | None]] = {
    "gradients": lambda traits: traits.no_gradients,
    "attention": lambda traits: traits.no_attention,
}
_collected: ContextVar[tuple[str, list[Method | Check]] | None] = ContextVar("collected", default=None)


def method(
    name: str, *, signed: bool = False, grouped: bool = False, needs: Sequence[str] = (), version: int = 1
) -> Callable[[Function], Method]:
    """Declares `function(model, example)`, which returns one score for each of `example.units`.

    signed: a positive score speaks for the prediction, and a negative one against it.
    grouped: it takes a list of examples and returns a list, so that their rows can share the model's passes.
    needs: "gradients" or "attention". On a model that lacks one, the method is skipped with the reason.
    version: raise it when the scores change meaning, so that an older baseline is not compared with them.
    """
    info = MethodInfo(_valid(name, "@auditor.method"), signed=bool(signed), version=int(version))
    unmet = _needing(name, needs)

    def declare(function: Function) -> Method:
        attribute = guarded_method(name, function, grouped)
        # A guess for the progress bar: a row for each unit.
        return _noted(
            function, Method(info, attribute, cost=lambda _, each: len(each.units) * each.length, unmet=unmet)
        )

    return declare


def check(
    name: str,
    measures: Sequence[Measure],
    *,
    question: str = "",
    grouped: bool = False,
    needs: Sequence[str] = (),
    columns: Sequence[str] = (),
) -> Callable[[Function], Check]:
    """Declares `function(model, example, scores)`, which measures one method's heatmap of one example.

    It returns a dict with a number, or None, for each of `measures`; or just that, if there is one measure.
    A measure with a threshold gates the required methods, as a policy can make any other do.

    question: the heading of its results.
    grouped: it takes lists of examples and of their scores, and returns a list.
    needs: as for `method`.
    columns: further columns of the data, to be found in `example.record.columns`.
    """
    listed = _valid_measures(_valid(name, "@auditor.check"), measures)
    gates = any(measure.threshold is not None for measure in listed)
    info, unmet = CheckInfo(name, str(question) or name, listed, gates=gates), _needing(name, needs)

    def declare(function: Function) -> Check:
        declared = Check(
            info,
            on_examples=guarded_check(info, function, grouped),
            cost=lambda _, example, methods: len(methods) * example.length,
            unmet=lambda audit, _: unmet(audit.traits),
            columns=_several(columns),
        )
        return _noted(function, declared)

    return declare


@contextmanager
def collecting(file: Path) -> Iterator[list[Method | Check]]:
    """Gives all that the file's own code declares meanwhile."""
    declared: list[Method | Check] = []
    token = _collected.set((str(file), declared))
    try:
        yield declared
    finally:
        _collected.reset(token)


def _noted(function: Function, part: Part) -> Part:
    code = getattr(getattr(function, "func", function), "__code__", None)
    if (collected := _collected.get()) and (code is None or code.co_filename == collected[0]):
        collected[1].append(part)
    return part


def _several(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(map(str, names))


def _valid(name: Any, what: str) -> str:
    if not isinstance(name, str):
        raise AuditError(f'{what} takes a name first, as in {what}("mine").')
    if not _NAME.fullmatch(name):
        raise AuditError(f"{what} takes a name of at most 40 letters, digits, - and _, not {name!r}.")
    return name


def _valid_measures(name: str, given: Any) -> tuple[Measure, ...]:
    measures = [given] if isinstance(given, Measure) else given
    if not isinstance(measures, list | tuple) or not measures or not all(isinstance(m, Measure) for m in measures):
        raise AuditError(
            f'The check {name} needs a list of measures, such as [auditor.Measure("share", bounds=(0, 1))].'
        )
    if len({_valid(measure.name, "auditor.Measure") for measure in measures}) < len(measures):
        raise AuditError(f"The check {name} has two measures of one name. Rename one.")
    for measure in measures:
        numbers = [*(measure.bounds or ()), *([] if measure.threshold is None else [measure.threshold])]
        if not all(isinstance(number, Real) and isfinite(number) for number in numbers):
            raise AuditError(f"The bounds and threshold of {name}.{measure.name} must be finite numbers, or None.")
        if measure.bounds and not (
            len(measure.bounds) == 2 and min(numbers) == numbers[0] < numbers[1] == max(numbers)
        ):
            raise AuditError(f"The bounds of {name}.{measure.name} must be (least, most), with any threshold between.")
    return tuple(
        TypeAdapter(Measure).validate_python(vars(measure)) for measure in measures
    )  # NumPy's numbers become plain


def _needing(name: str, needs: Sequence[str]) -> Callable[[Traits], Cause | None]:
    for need in (wanted := _several(needs)):
        if need not in _NEEDS:
            raise unknown_name(f"need of {name}", need, _NEEDS)
    return lambda traits: next(filter(None, (_NEEDS[need](traits) for need in wanted)), None)
