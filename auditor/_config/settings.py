"""Everything that a user can set for one audit, validated once."""

import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictBool, StringConstraints

from auditor._config import cutoffs
from auditor._config.class_names import class_names
from auditor._config.validation import Schema, from_user, one_of

EXPLAINED = ("first", "second", "both")
HIDING = ("delete", "mask")
MOST_SAMPLES = 10_000
PRECISIONS = ("auto", "float32", "bfloat16", "int8")
TASKS = ("classes", "multi-label", "score", "tokens", "span", "generation")
UNITS = ("document", "sentence", "word")


def _split(value: Any) -> Any:
    """ "a,b" and ["a", "b"] are the same."""
    if not isinstance(value, Iterable):
        return value
    parts = [value] if isinstance(value, str) else value
    return tuple(dict.fromkeys(piece.strip() for part in parts for piece in str(part).split(",") if piece.strip()))


def _spelled(path: Any) -> Any:
    return os.fspath(path) if isinstance(path, os.PathLike) else path


def _alone(given: Any) -> Any:
    return given[0] if isinstance(given, list | tuple) and len(given) == 1 else given


def _no_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("True is no number")
    return value


Names = Annotated[tuple[str, ...], BeforeValidator(_split), Field(min_length=1)]
Text = Annotated[str, BeforeValidator(str)]
# An unset variable in a CI script must not turn a gate off.
Place = Annotated[str, StringConstraints(pattern=r"\S"), BeforeValidator(_spelled)]
Places = Annotated[
    tuple[Place, ...], BeforeValidator(lambda given: [given] if isinstance(given, str | os.PathLike) else given)
]
Whole = Annotated[int, BeforeValidator(_no_switch)]
Count = Annotated[Whole, Field(ge=1)]

_NAMES = "at least one name"
_PATH = "a path that is not empty"
_COLUMN = "a column's name or number"
_SWITCH = "True or False"


class Settings(Schema):
    """Each field is the `auditor check` option of the same name. None means "work it out"."""

    require: Names | None = Field(default=None, description=_NAMES)
    methods: Names | None = Field(default=None, description=_NAMES)
    checks: Names | None = Field(default=None, description=_NAMES)
    examples: Count | Literal["auto", "all"] = Field(
        default="auto", description="a whole number of at least 1, 'all' or 'auto'"
    )
    budget: Annotated[float, BeforeValidator(_no_switch)] | None = Field(
        default=None, ge=1, description="a number of passes of at least 1, which is the plain prediction"
    )
    policy: Place | None = Field(default=None, description=_PATH)
    baseline: Place | None = Field(default=None, description=_PATH)
    text_field: Text | None = Field(default=None, description=_COLUMN)
    pair_field: Text | None = Field(default=None, description=_COLUMN)
    label_field: Text | None = Field(default=None, description=_COLUMN)
    loader: Text | None = Field(default=None, description="FILE.py:FUNCTION")
    base: Text | None = Field(default=None, description="a hub name or a folder")
    labels: Annotated[tuple[str, ...], BeforeValidator(class_names)] | None = Field(
        default=None, description="class names"
    )
    task: Annotated[str, BeforeValidator(one_of("--task value", TASKS))] | None = Field(
        default=None, description="a task"
    )
    cutoff: cutoffs.Cutoffs | None = Field(default=None, description=cutoffs.TAKES)
    only_class: Text | None = Field(default=None, description="a class")
    explain: Annotated[str, BeforeValidator(one_of("--explain value", EXPLAINED))] | None = Field(
        default=None, description="a text of the pair"
    )
    top: Count | None = Field(default=None, description="a whole number of at least 1")
    stride: Whole | None = Field(default=None, ge=0, description="a whole number of tokens")
    slice_by: Places | None = Field(default=None, description=_COLUMN)
    irrelevant: Place | None = Field(default=None, description=_PATH)
    answer_field: Text | None = Field(default=None, description=_COLUMN)
    prompt: Place | None = Field(default=None, description=_PATH)
    max_new_tokens: Count | None = Field(default=None, description="a whole number of at least 1")
    units: Annotated[str, BeforeValidator(one_of("--units value", UNITS))] | None = Field(
        default=None, description="a unit"
    )
    attributions: Annotated[Place | Annotated[Places, Field(min_length=1)], BeforeValidator(_alone)] | None = Field(
        default=None, description=_PATH
    )
    fitted: Place | None = Field(default=None, description=_PATH)
    max_length: Whole | None = Field(default=None, ge=2, description="a whole number of at least 2")
    hide: Annotated[str, BeforeValidator(one_of("--hide value", HIDING))] | None = Field(
        default=None, description="a way"
    )
    heads: StrictBool = Field(default=False, description=_SWITCH)
    no_text: StrictBool = Field(default=False, description=_SWITCH)
    time_limit: Annotated[float, BeforeValidator(_no_switch)] | None = Field(
        default=None, gt=0, description="a number of seconds above 0"
    )
    batch_tokens: Count | None = Field(default=None, description="a whole number of at least 1")
    device: Text = Field(default="auto", description="a device's name")
    precision: Annotated[str, BeforeValidator(one_of("--precision value", PRECISIONS))] = Field(
        default="auto", description="a precision"
    )
    seed: Whole = Field(default=0, description="a whole number")
    samples: Count | None = Field(
        default=None,
        le=MOST_SAMPLES,
        description=f"a whole number of at least 1 and at most {MOST_SAMPLES:,} (30 is usual)",
    )
    plugin: Places | None = Field(default=None, description="a Python file, or the name of an installed plug-in")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Settings":
        """Settings from options as typed on a command line or passed from Python."""
        given = {name: value for name, value in options.items() if value is not None or name not in cls.model_fields}
        return from_user(cls, given, "option", flag)

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Settings":
        """From those of a command's arguments that are settings."""
        return cls.of({name: value for name, value in arguments.items() if name in cls.model_fields})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
