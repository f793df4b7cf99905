"""What each method, check and measure is. Judging and drawing need only this, so every report stores it."""

import re
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Literal

from auditor._util.errors import unknown_name

MODEL = "model"  # stands in the place of a method, in the results that are about the model itself
UNNAMED = "custom"  # supplied heatmaps that were given no name
CITATIONS = "citations"  # a claim about whole documents, which has a check of its own in the place of erasure
LOWEST, HIGHEST = "slices.lowest", "slices.highest"  # stand for the worst slice, on any measure


@dataclass(frozen=True)
class Measure:
    """One number for each example, which is averaged; or one for the whole data set."""

    name: str
    title: str = ""  # in plain words; see `Nouns.fill`
    _: KW_ONLY
    bounds: tuple[float, float] | None = (0.0, 1.0)
    higher_is_better: bool = True
    threshold: float | None = None
    version: int = 1  # rises with any change in what the number means
    share: bool = False  # every value is 0 or 1
    needs_reaction: bool = False  # defined only on examples that react to erasure
    in_output_units: bool = False  # has no bounds when the model's output is a score
    lower_bound_if: str | None = None  # the measure that marks values as mere lower bounds
    paired: bool = False  # a change from the baseline, whose estimate must meet the threshold
    bar: float | None = None  # what its estimate must reach for a pass, unless the policy gives it a threshold
    bar_with: str | None = None  # a threshold that the policy gives this other measure lifts the bar too
    floor: float | None = None  # under it, the method's other results are withheld
    under_floor: str = ""  # why
    check: str = ""  # set by the check that lists it

    @property
    def path(self) -> str:
        return f"{self.check}.{self.name}"


@dataclass(frozen=True)
class MethodInfo:
    name: str
    _: KW_ONLY
    signed: bool = False  # its scores say for or against the target, not just how much
    version: int = 1
    reads_attention: bool = False
    hides_units: bool = False  # as the erasure check does, which flatters it
    control: bool = False  # it ignores the model, and always runs
    informed: bool = False  # a control that reads the text, and so may beat chance
    numbered: int = 0  # how many numbers may follow its name, as in attention:3.7
    supplied: bool = False  # the user made its heatmaps elsewhere, whatever it is called


@dataclass(frozen=True)
class CheckInfo:
    name: str
    question: str
    measures: tuple[Measure, ...]
    _: KW_ONLY
    about: Literal["methods", "attention", "model"] = "methods"  # "attention": the methods that read it
    only: tuple[str, ...] = ()
    not_for: tuple[str, ...] = ()
    whole_data: bool = False  # it takes a sample of its own, and gives its own intervals
    gates: bool = False  # by default
    derived: bool = False  # judging makes its results from those of other checks

    def __post_init__(self) -> None:
        object.__setattr__(self, "measures", tuple(replace(measure, check=self.name) for measure in self.measures))

    @property
    def needs_baseline(self) -> bool:
        return any(measure.paired for measure in self.measures)


@dataclass(frozen=True)
class Definitions:
    methods: tuple[MethodInfo, ...]
    checks: tuple[CheckInfo, ...]

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """By path, such as "erasure.gain"."""
        return {measure.path: measure for check in self.checks for measure in check.measures}

    @property
    def controls(self) -> list[str]:
        return [method.name for method in self.methods if method.control]

    def method(self, name: str) -> MethodInfo:
        family, colon, numbers = name.partition(":")
        for method in self.methods:
            if method.name == family and not colon:
                return method
            is_numbers = re.fullmatch(r"[1-9]\d{0,5}(\.[1-9]\d{0,5})*", numbers, re.ASCII)
            if method.name == family and is_numbers and numbers.count(".") < method.numbered:
                return replace(method, name=name)
        raise unknown_name("method", name, (method.name for method in self.methods))

    def check(self, name: str) -> CheckInfo:
        for check in self.checks:
            if check.name == name:
                return check
        raise unknown_name("check", name, (check.name for check in self.checks))

    def measure(self, path: str) -> Measure:
        if path in self.measures:
            return self.measures[path]
        name, dot, _ = path.partition(".")
        is_check = dot or any(check.name == name for check in self.checks)
        near = [measure.path for measure in self.check(name).measures] if is_check else list(self.measures)
        raise unknown_name("measure", path, near)

    def concerns(self, check: str, method: str) -> bool:
        """Whether the check's question makes sense for this method, on any model."""
        info = self.check(check)
        if info.about == "model" or method == MODEL:
            return info.about == "model" and method == MODEL
        kind = UNNAMED if any(each.supplied and each.name == method for each in self.methods) else method
        if kind in info.not_for or (info.only and kind not in info.only):
            return False
        return info.about != "attention" or self.method(method).reads_attention

    def gating_checks(self, has_baseline: bool = False) -> tuple[str, ...]:
        return tuple(check.name for check in self.checks if check.gates and (has_baseline or not check.needs_baseline))
