"""The rules that turn measurements into a verdict."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictBool, StrictInt, StringConstraints

from auditor._config import cutoffs
from auditor._config.definitions import MODEL, Definitions, Measure
from auditor._config.validation import Schema, one_of
from auditor._config.word_lists import Lines
from auditor._util.errors import AuditError

INVARIANCE = "invariance"


def _flattened(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


def _by_path(table: Any) -> Any:
    """TOML reads `erasure.gain = 0.1` as a table inside a table."""
    if not isinstance(table, dict):
        return table
    thresholds: dict[str, Any] = {}
    for path, value in _flattened(table):
        if path in Policy.model_fields:
            raise AuditError(f"{path} is not a threshold. Move it above the [thresholds] line.")
        if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
            raise AuditError(f"The threshold of {path} must be a number, not {value!r}.")
        if path in thresholds:
            raise AuditError(f"The threshold of {path} is set twice. Keep one.")
        thresholds[path] = value
    return thresholds


Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given), Field(min_length=1)
]
_NAMES = "a list of names in quotes (with none, nothing would gate)"


class Policy(Schema):
    require: Names = Field(description=_NAMES)
    checks: Names = Field(description=_NAMES)
    thresholds: Annotated[dict[str, float], BeforeValidator(_by_path)] = Field(
        description="a table, with lines such as erasure.win_hiding = 0.8"
    )
    min_examples: StrictInt = Field(ge=0, description="a whole number, such as 256")
    inconclusive: Annotated[str, BeforeValidator(one_of("value of inconclusive", ("block", "warn")))] = Field(
        description='"block" or "warn"'
    )
    accept_weak_model: StrictBool = Field(default=False, description="true or false")
    cutoff: cutoffs.Cutoffs | None = Field(default=None, description=cutoffs.TAKES)
    slice_by: Names | None = Field(default=None, description="a list of columns in quotes")
    irrelevant: Annotated[str, StringConstraints(pattern=r"\S")] | None = Field(
        default=None, description="the path of a list of words, in quotes"
    )
    irrelevant_words: Lines = ()  # as they were read, so that neither a worker nor a saved report needs the file
    file: str | None = None
    sha256: str | None = None

    @classmethod
    def default(cls, definitions: Definitions, require: Sequence[str], has_baseline: bool = False) -> "Policy":
        checks = definitions.gating_checks(has_baseline)
        return cls(require=tuple(require), checks=checks, thresholds={}, min_examples=0, inconclusive="block")

    def with_irrelevant(self, file: str | None, words: Lines) -> "Policy":
        """Whoever lists words that must not matter means them to gate."""
        checks = tuple(dict.fromkeys([*self.checks, *[INVARIANCE] * bool(words)]))
        return self.model_copy(update={"irrelevant": file, "irrelevant_words": words, "checks": checks})

    def threshold(self, measure: Measure) -> float | None:
        return self.thresholds.get(measure.path, measure.threshold)

    def gates(self, measure: Measure, method: str) -> bool:
        required = method in self.require or method == MODEL
        return required and measure.check in self.checks and self.threshold(measure) is not None

    def gating_measures(self, method: str, definitions: Definitions) -> list[Measure]:
        measures = (each for each in definitions.measures.values() if not definitions.check(each.check).derived)
        return [each for each in measures if self.gates(each, method) and definitions.concerns(each.check, method)]

    def gates_methods(self, definitions: Definitions) -> bool:
        """False for a policy that is only about the model itself."""
        return any(definitions.check(name).about != "model" for name in self.checks)

    def requiring(self, methods: Sequence[str] | None, definitions: Definitions) -> "Policy":
        """The policy for these methods, or for its own. Refuses one that would let a method through unjudged."""
        require = tuple(dict.fromkeys(definitions.method(name).name for name in methods or self.require))
        policy = self.model_copy(update={"require": require})
        for method in require if policy.gates_methods(definitions) else ():
            if not policy.gating_measures(method, definitions):
                usual = next(check for check in definitions.gating_checks() if definitions.concerns(check, method))
                raise AuditError(
                    f"The policy in {policy.file} gates on nothing for {method}: none of its checks "
                    f'({", ".join(policy.checks)}) applies to that method. Add "{usual}" to checks.'
                )
        return policy

    def verify(self, definitions: Definitions) -> None:
        """Refuses a name that is not defined, and a rule that could never be applied."""
        for method in self.require:
            definitions.method(method)
        for path, value in self.thresholds.items():
            measure = definitions.measure(path)
            least, most = measure.bounds if measure.bounds and not measure.in_output_units else (-math.inf, math.inf)
            if not least <= value <= most:
                raise AuditError(f"{path} runs from {least:g} to {most:.2g}, so give a threshold there, not {value:g}.")
        for check in map(definitions.check, self.checks):
            if all(self.threshold(measure) is None for measure in check.measures):
                remedy = (
                    f"Set one under [thresholds], such as {check.measures[0].path}, or take"
                    if check.measures
                    else "Take"
                )
                raise AuditError(f"{check.name} has no threshold, so it cannot gate. {remedy} it out of checks.")
