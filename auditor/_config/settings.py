"""Everything that a user can set for one audit, validated once."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from auditor._config.class_names import class_names
from auditor._config.definitions import known_check, method_info
from auditor._util.errors import AuditError, unknown_name

HIDING = ("delete", "mask")
MOST_SAMPLES = 10_000
TASKS = ("classes", "multi-label", "score", "tokens", "span")


@dataclass(frozen=True)
class Settings:
    """Each field is the `auditor check` option of the same name. None means "work it out"."""

    require: tuple[str, ...] | None = None
    methods: tuple[str, ...] | None = None
    checks: tuple[str, ...] | None = None
    examples: int | str = "auto"
    policy: str | None = None
    baseline: str | None = None
    text_field: str | None = None
    pair_field: str | None = None
    label_field: str | None = None
    loader: str | None = None
    base: str | None = None
    labels: tuple[str, ...] | None = None
    task: str | None = None
    attributions: str | None = None
    max_length: int | None = None
    hide: str | None = None
    heads: bool = False
    no_text: bool = False
    time_limit: float | None = None
    batch_tokens: int | None = None
    device: str = "auto"
    seed: int = 0
    samples: int | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Settings":
        """Settings from options as typed on a command line or passed from Python."""
        known = [field.name for field in fields(cls)]
        for name in options:
            if name not in known:
                raise unknown_name("option", name, known)
        given = {name: value for name, value in options.items() if value is not None}
        return cls(**{name: _PARSERS.get(name, _text)(name, value) for name, value in given.items()})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _text(_: str, value: Any) -> str:
    return str(value)


def _path(name: str, value: Any) -> str:
    # An unset variable in a CI script must not turn a gate off.
    if not isinstance(value, str | os.PathLike) or not str(value).strip():
        raise AuditError(f"{flag(name)} takes a path, not {value!r}. Give one, or leave the option out.")
    return str(value)


def _switch(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise AuditError(f"{name} takes True or False, not {value!r}.")
    return value


def _names(name: str, value: str | Iterable[str]) -> tuple[str, ...]:
    if not isinstance(value, Iterable):
        raise AuditError(f"{flag(name)} takes names, not {value!r}.")
    parts = [value] if isinstance(value, str) else value
    names = [piece.strip() for part in parts for piece in str(part).split(",") if piece.strip()]
    if not names:
        raise AuditError(f"{flag(name)} is empty. Give at least one name, or leave the option out.")
    return tuple(dict.fromkeys(names))


def _methods(name: str, value: Any) -> tuple[str, ...]:
    return tuple(method_info(method).name for method in _names(name, value))


def _checks(name: str, value: Any) -> tuple[str, ...]:
    return tuple(known_check(check) for check in _names(name, value))


def _whole(name: str, value: Any, least: int | None = 1, also: str = "") -> int:
    if isinstance(value, str) and value.strip().removeprefix("-").isdecimal():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or (least and int(value) < least):
        floor = f" of at least {least}" if least else ""
        raise AuditError(f"{flag(name)} takes a whole number{floor}{also}, not '{value}'.")
    return int(value)


def _examples(name: str, value: Any) -> int | str:
    return value if value in ("auto", "all") else _whole(name, value, also=", 'all' or 'auto'")


def _samples(name: str, value: Any) -> int:
    if (samples := _whole(name, value)) > MOST_SAMPLES:
        raise AuditError(f"{flag(name)} takes at most {MOST_SAMPLES:,}, not {samples:,}. 30 is usual.")
    return samples


def _seconds(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < float("inf"):
        raise AuditError(f"{flag(name)} takes a number of seconds above 0, not '{value}'.")
    return float(value)


def _choice(name: str, value: Any, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise unknown_name(f"{flag(name)} value", str(value), choices)
    return str(value)


_PARSERS: dict[str, Any] = {
    "require": _methods,
    "methods": _methods,
    "checks": _checks,
    "examples": _examples,
    "policy": _path,
    "baseline": _path,
    "heads": _switch,
    "no_text": _switch,
    "labels": lambda _, value: class_names(value),
    "task": lambda name, value: _choice(name, value, TASKS),
    "max_length": lambda name, value: _whole(name, value, least=2),
    "hide": lambda name, value: _choice(name, value, HIDING),
    "time_limit": _seconds,
    "batch_tokens": _whole,
    "samples": _samples,
    "seed": lambda name, value: _whole(name, value, least=None),
}
