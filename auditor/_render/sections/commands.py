"""Commands that a report proposes, with the options that the audit was given."""

import json
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from auditor._config.settings import Settings, flag
from auditor._results.folder import DEFAULT_FOLDER
from auditor._results.run import Run

_OF_FIT = (
    *("text_field", "pair_field", "label_field", "loader", "base", "labels", "task", "cutoff", "only_class"),
    *("policy", "explain", "max_length", "hide", "batch_tokens", "device", "seed"),
    *("answer_field", "prompt", "max_new_tokens", "units"),
)
_REPEATED = ("plugin", "slice_by", "attributions", "require")


@dataclass(frozen=True)
class NextStep:
    sentence: str
    command: list[str] = field(default_factory=list)  # quoted pieces, to be joined with spaces. Some steps have none


@dataclass(frozen=True)
class Commands:
    info: Run
    folder: str | None  # where the report is saved
    options: Sequence[str] = ()  # those of `auditor report` that it is being shown with, but for --require

    def report(self, *more: str, require: Sequence[str] = ()) -> list[str]:
        """Empty if there is no folder to read."""
        if self.folder is None:
            return []
        methods = tuple(require or (self.info.policy.require if self.info.judged_again else ()))
        pieces = [shlex.quote(self.folder), *self.options, *_options("require", methods), shlex.join(more)]
        return ["auditor report", *filter(None, pieces)]

    def check(self, **changes: object) -> list[str]:
        """The same audit with these settings, which replaces the report."""
        info = self.info
        changes = ({"require": info.policy.require} if info.judged_again else {}) | changes
        if not info.used.from_files:
            new = (name for name in changes if changes[name] != getattr(info.settings, name))
            given = [f"{name}={_in_python(changes[name])}" for name in new]
            return [f"auditor.audit({', '.join(['...', *given])})"]
        out = [shlex.join(["--out", self.folder])] if self.folder and self.folder != DEFAULT_FOLDER else []
        kept = self._arguments(Settings.model_fields.keys() - changes.keys())
        return ["auditor check", *kept, *out, *(each for change in changes.items() for each in _options(*change))]

    def fit(self) -> list[str]:
        return ["auditor fit", *(self._arguments(_OF_FIT) if self.info.used.from_files else ["MODEL DATA"])]

    def _arguments(self, options: Collection[str]) -> list[str]:
        info = self.info
        pieces = [shlex.quote(info.model.name), shlex.quote(info.data.name)]
        for name, value in info.settings.model_copy(update={"policy": info.policy.file}):
            pieces += _options(name, value) if name in options else []
        return pieces


def _in_python(value: object) -> str:
    return "None" if value is None else json.dumps(value, ensure_ascii=False)


def _options(name: str, value: object) -> list[str]:
    if value == Settings.model_fields[name].default:
        return []
    if value is True:
        return [flag(name)]
    if not isinstance(value, tuple):
        return [shlex.join([flag(name), str(value).removesuffix(".0") if isinstance(value, float) else str(value)])]
    if name in _REPEATED:
        return [shlex.join([flag(name), item]) for item in value]
    # Names with commas in them can only have come from a file.
    return [shlex.join([flag(name), "FILE" if "," in "".join(value) else ",".join(value)])]
