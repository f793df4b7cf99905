"""The top of a report: the verdict, its reasons, and what to do next."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from auditor._config.definitions import MODEL
from auditor._config.settings import Settings, flag
from auditor._render.sections.cautions import cautions
from auditor._render.sections.reasons import answer, reason
from auditor._render.sections.slices import coverage
from auditor._render.sections.witnesses import Witness, witnesses
from auditor._results.folder import DEFAULT_FOLDER
from auditor._results.methods import tied_groups
from auditor._results.results import Results
from auditor._results.run import Run
from auditor._results.summary import Verdict, verdict_of
from auditor._util.wording import listed


@dataclass(frozen=True)
class NextStep:
    sentence: str
    command: list[str]  # quoted pieces, to be joined with spaces
    is_for_a_shell: bool

    def saving_in(self, folder: str | None) -> list[str]:
        """The command, so that it replaces the report in this folder."""
        out = [shlex.join(["--out", folder])] if folder and folder != DEFAULT_FOLDER and self.is_for_a_shell else []
        return [*self.command[:-1], *out, self.command[-1]]


@dataclass(frozen=True)
class Headline:
    verdict: Verdict
    answer: str
    reasons: list[str]
    warnings: list[str]
    passed: str
    best: str | None  # of the methods that pass, the one with the most gain
    next_step: NextStep | None
    witnesses: list[Witness]


def headline(results: Results, method_verdicts: Mapping[str, Verdict]) -> Headline:
    gating, required = results.judged.required, results.info.policy.require
    verdicts = {**method_verdicts, MODEL: verdict_of(result for result in gating if result.method == MODEL)}
    judged = [name for name in (*required, MODEL) if any(result.method == name for result in gating)]
    blamed = [name for name in judged if verdicts[name] == results.verdict]
    wanting = any(verdicts[name] != "pass" for name in judged if name != MODEL)
    passing = [method for method in results.ranked_methods if verdicts.get(method) == "pass"]
    instead = next((method for method in passing if method not in required and wanting), None)
    return Headline(
        results.verdict,
        answer(results, blamed or judged or required),
        [reason(results, name, verdicts[name]) for name in judged or required] + coverage(results),
        cautions(results),
        _passed(results, passing),
        next(iter(passing), None),
        _shipping(results.info, instead) if instead else None,
        witnesses(results, [name for name in judged if verdicts[name] != "pass"]),
    )


def _passed(results: Results, passing: list[str]) -> str:
    if not passing:
        return "No explanation that was tested passed."
    groups = [listed(group) + (" (tied)" if len(group) > 1 else "") for group in tied_groups(results, passing)]
    return f"Passed{', best first' if len(passing) > 1 else ''}: {'; '.join(groups)}."


def _shipping(info: Run, method: str) -> NextStep:
    """The same audit with another method required."""
    sentence = f"To ship {method} instead, and gate on it:"
    if not info.used.from_files:
        return NextStep(sentence, [f"auditor.audit(..., require=[{json.dumps(method, ensure_ascii=False)}])"], False)
    pieces = ["auditor check", shlex.quote(info.model.name), shlex.quote(info.data.name)]
    for name, value in info.settings.model_copy(update={"policy": info.policy.file, "require": None}):
        if value != Settings.model_fields[name].default:
            pieces += _options(name, value)
    return NextStep(sentence, [*pieces, shlex.join(["--require", method])], True)


def _options(name: str, value: object) -> list[str]:
    if value is True:
        return [flag(name)]
    if not isinstance(value, tuple):
        return [shlex.join([flag(name), str(value)])]
    if name in ("plugin", "slice_by", "attributions"):
        return [shlex.join([flag(name), item]) for item in value]
    # Names with commas in them can only have come from a file.
    return [shlex.join([flag(name), "FILE" if "," in "".join(value) else ",".join(value)])]
