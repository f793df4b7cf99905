"""Commands that a report proposes, with the options that the audit was given."""

import json
import shlex
from collections.abc import Collection
from dataclasses import dataclass

from auditor._config.settings import Settings, flag
from auditor._results.folder import DEFAULT_FOLDER
from auditor._results.run import Run

_OF_FIT = (
    *("text_field", "pair_field", "label_field", "loader", "base", "labels", "task", "cutoff", "only_class"),
    *("policy", "explain", "max_length", "hide", "batch_tokens", "device", "seed"),
)


@dataclass(frozen=True)
class NextStep:
    sentence: str
    command: list[str]  # quoted pieces, to be joined with spaces
    writes_a_report: bool

    def saving_in(self, folder: str | None) -> list[str]:
        """The command, so that it replaces the report in this folder."""
        out = [shlex.join(["--out", folder])] if folder and folder != DEFAULT_FOLDER and self.writes_a_report else []
        return [*self.command[:-1], *out, self.command[-1]]


def shipping(info: Run, method: str) -> NextStep:
    """The same audit with another method required."""
    sentence = f"To ship {method} instead, and gate on it:"
    if not info.used.from_files:
        return NextStep(sentence, [f"auditor.audit(..., require=[{json.dumps(method, ensure_ascii=False)}])"], False)
    pieces = _arguments(info, Settings.model_fields.keys() - {"require"})
    return NextStep(sentence, ["auditor check", *pieces, shlex.join(["--require", method])], True)


def fitting(info: Run) -> NextStep:
    sentence = "For a heatmap that costs one pass, fit one to this model, and audit it:"
    pieces = _arguments(info, _OF_FIT) if info.used.from_files else ["MODEL DATA"]
    return NextStep(sentence, ["auditor fit", *pieces], False)


def _arguments(info: Run, options: Collection[str]) -> list[str]:
    pieces = [shlex.quote(info.model.name), shlex.quote(info.data.name)]
    for name, value in info.settings.model_copy(update={"policy": info.policy.file}):
        if name in options and value != Settings.model_fields[name].default:
            pieces += _options(name, value)
    return pieces


def _options(name: str, value: object) -> list[str]:
    if value is True:
        return [flag(name)]
    if not isinstance(value, tuple):
        return [shlex.join([flag(name), str(value).removesuffix(".0") if isinstance(value, float) else str(value)])]
    if name in ("plugin", "slice_by", "attributions"):
        return [shlex.join([flag(name), item]) for item in value]
    # Names with commas in them can only have come from a file.
    return [shlex.join([flag(name), "FILE" if "," in "".join(value) else ",".join(value)])]
