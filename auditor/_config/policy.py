"""The rules that turn measurements into a verdict, and the TOML files that hold them."""

import hashlib
import math
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from auditor._config.definitions import (
    GATING_CHECKS,
    MEASURES,
    MODEL,
    MODEL_CHECKS,
    REGRESSION,
    Measure,
    concerns,
    known_check,
    measure_at,
    measures_of,
    method_info,
)
from auditor._config.settings import Settings
from auditor._util.errors import AuditError, unknown_name

_PROJECT_FILE = "pyproject.toml"
_OUR_NAME = re.compile(rb"(?im)auditor|^\s*\[\s*tool\s*\.\s*a")


@dataclass(frozen=True)
class Policy:
    require: tuple[str, ...] = ("attention",)
    checks: tuple[str, ...] = GATING_CHECKS
    thresholds: Mapping[str, float] = field(default_factory=dict)  # by "check.measure"; over the defaults
    min_examples: int = 0
    inconclusive: str = "block"
    accept_weak_model: bool = False
    file: str | None = None
    sha256: str | None = None

    def threshold(self, measure: Measure) -> float | None:
        return self.thresholds.get(measure.path, measure.threshold)

    def gates(self, measure: Measure, method: str) -> bool:
        required = method in self.require or method == MODEL
        return required and measure.check in self.checks and self.threshold(measure) is not None

    @property
    def gates_methods(self) -> bool:
        """False for a policy that is only about the model itself."""
        return any(check not in MODEL_CHECKS for check in self.checks)

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"require": list(self.require), "checks": list(self.checks)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Policy":
        known = {name: value for name, value in stored.items() if name in cls.__annotations__}
        return cls(**{**known, "require": tuple(stored["require"]), "checks": tuple(stored["checks"])})


def resolve_policy(settings: Settings) -> Policy:
    """`--policy`, else the project's `[tool.auditor]`, else the defaults; with `--require` over any of them."""
    defaults = default_policy(has_baseline=settings.baseline is not None)
    if settings.attributions:  # whoever brings heatmaps means them to be judged
        defaults = replace(defaults, require=("custom",))
    file = settings.policy or project_policy_file()
    return requiring(read_policy(file, defaults) if file else defaults, settings.require)


def default_policy(has_baseline: bool) -> Policy:
    return Policy(checks=(*GATING_CHECKS, REGRESSION) if has_baseline else GATING_CHECKS)


def requiring(policy: Policy, methods: Sequence[str] | None) -> Policy:
    """The policy for these methods, or for its own. Refuses one that would let a method through unjudged."""
    policy = replace(policy, require=tuple(methods or policy.require))
    for method in policy.require if policy.gates_methods else ():
        if not any(policy.gates(measure, method) and concerns(measure.check, method) for measure in MEASURES):
            raise AuditError(
                f"The policy in {policy.file} gates on nothing for {method}: none of its checks "
                f'({", ".join(policy.checks)}) applies to that method. Add "erasure" to checks.'
            )
    return policy


def project_policy_file() -> str | None:
    """The nearest pyproject.toml with a `[tool.auditor]` table, from here up to the repository's root."""
    for depth, folder in enumerate((Path.cwd(), *Path.cwd().parents)):
        path = Path(*[".."] * depth, _PROJECT_FILE)
        # One that does not mention the auditor is not ours to complain about, even if it is broken.
        if path.is_file() and _OUR_NAME.search(content := _read(path)):
            _refuse_misspelt_table(path, document := _toml(path, content))
            if _own_table(document) is not None:
                return str(path)
        if (folder / ".git").exists():
            break
    return None


def read_policy(file: str, defaults: Policy) -> Policy:
    path = Path(file).expanduser()
    content = _read(path)
    document = _toml(path, content)
    _refuse_misspelt_table(path, document)
    table = _own_table(document) if path.name == _PROJECT_FILE or "tool" in document else document
    if not isinstance(table, dict):
        raise AuditError(f"{file} has no [tool.auditor] table. Add one, or name another file with --policy.")
    try:
        return replace(_parsed(table, defaults), file=file, sha256=hashlib.sha256(content).hexdigest())
    except AuditError as error:
        raise AuditError(f"In the policy {file}: {error}") from error


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise AuditError(f"Cannot read the policy {path}: {error.strerror}. Check the path.") from error


def _toml(path: Path, content: bytes) -> dict[str, Any]:
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except ValueError as error:
        raise AuditError(f"The policy {path} is not valid TOML: {error}. Correct it.") from error


def _own_table(document: Mapping[str, Any]) -> Any:
    tools = document.get("tool")
    return tools.get("auditor") if isinstance(tools, dict) else None


def _refuse_misspelt_table(path: Path, document: Mapping[str, Any]) -> None:
    """It would be taken for another tool's, and its thresholds would gate nothing."""
    tables: dict[tuple[str, ...], Any] = {(name,): table for name, table in document.items() if isinstance(table, dict)}
    tables |= {(*outer, name): inner for outer, table in tables.items() for name, inner in table.items()}
    for names, table in tables.items():
        last = names[-1].casefold().strip()
        is_near = "auditor" in last or SequenceMatcher(None, last, "auditor").ratio() >= 0.7
        if isinstance(table, dict) and names != ("tool", "auditor") and is_near and _PARSERS.keys() & table.keys():
            raise AuditError(
                f"{path} has a policy under [{'.'.join(names)}], where it is not read. Write [tool.auditor]."
            )


def _parsed(table: Mapping[str, Any], defaults: Policy) -> Policy:
    for key in table:
        if key not in _PARSERS:
            raise unknown_name("key", key, _PARSERS)
    policy = replace(defaults, **{key: _PARSERS[key](value) for key, value in table.items()})
    if "checks" not in table:  # whoever sets a threshold, and does not say otherwise, means it to gate
        named = (measure_at(path).check for path in policy.thresholds)
        return replace(policy, checks=tuple(dict.fromkeys([*policy.checks, *named])))
    for check in policy.checks:
        if all(policy.threshold(measure) is None for measure in measures_of(check)):
            raise AuditError(
                f"{check} has no threshold, so it cannot gate. Set one under [thresholds], such as "
                f"{measures_of(check)[0].path}, or take it out of checks."
            )
    return policy


def _names(key: str, value: Any) -> list[str]:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise AuditError(f"{key} takes a list of names in quotes, not {value!r}.")
    if not names:
        raise AuditError(f"{key} is empty, so nothing would gate. Give at least one name, or leave the key out.")
    return list(dict.fromkeys(names))


def _min_examples(value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < 0:
        raise AuditError(f"min_examples takes a whole number, such as 256, not {value!r}.")
    return value


def _accept_weak_model(value: Any) -> bool:
    if not isinstance(value, bool):
        raise AuditError(f"accept_weak_model takes true or false, not {value!r}.")
    return value


def _inconclusive(value: Any) -> str:
    if value not in ("block", "warn"):
        raise unknown_name("value of inconclusive", str(value), ("block", "warn"))
    return str(value)


def _thresholds(table: Any) -> dict[str, float]:
    if not isinstance(table, dict):
        raise AuditError("thresholds must be a table, with lines such as erasure.win_hiding = 0.8.")
    thresholds: dict[str, float] = {}
    for path, value in _flattened(table):
        if path in _PARSERS:
            raise AuditError(f"{path} is not a threshold. Move it above the [thresholds] line.")
        measure = measure_at(path)
        least, most = measure.bounds if measure.bounds and not measure.in_output_units else (-math.inf, math.inf)
        if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
            raise AuditError(f"The threshold of {path} must be a number, not {value!r}.")
        if not least <= value <= most:
            raise AuditError(f"{path} runs from {least:g} to {most:.2g}, so give a threshold there, not {value}.")
        if path in thresholds:
            raise AuditError(f"The threshold of {path} is set twice. Keep one.")
        thresholds[path] = float(value)
    return thresholds


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


_PARSERS: dict[str, Any] = {
    "require": lambda value: tuple(method_info(name).name for name in _names("require", value)),
    "checks": lambda value: tuple(known_check(name) for name in _names("checks", value)),
    "thresholds": _thresholds,
    "min_examples": _min_examples,
    "inconclusive": _inconclusive,
    "accept_weak_model": _accept_weak_model,
}
