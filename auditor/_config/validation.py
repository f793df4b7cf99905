"""pydantic does the parsing. This turns its refusals into one plain sentence."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from auditor._util.errors import AuditError, unknown_name


class Schema(BaseModel):
    """Unknown keys are ignored in what is stored, since a later release may add some."""

    model_config = ConfigDict(frozen=True, extra="ignore", allow_inf_nan=False, defer_build=True)


Parsed = TypeVar("Parsed", bound=Schema)


def from_user(schema: type[Parsed], given: Mapping[str, Any], kind: str, spelled: Callable[[str], str] = str) -> Parsed:
    """A field that a user may set has a description, which completes "... takes"."""
    settable = {name: field.description for name, field in schema.model_fields.items() if field.description}
    for name in given:
        if name not in settable:
            raise unknown_name(kind, name, settable)
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise AuditError(f"{spelled(name)} takes {settable[name]}, not {given[name]!r}.") from None


def one_of(kind: str, choices: tuple[str, ...]) -> Callable[[Any], str]:
    def chosen(value: Any) -> str:
        if value not in choices:
            raise unknown_name(kind, str(value), choices)
        return str(value)

    return chosen
