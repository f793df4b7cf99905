"""`heatmap.json`: plain data, and all that a fitted heatmap is."""

import hashlib
import json
from typing import Annotated, Self

from pydantic import Field, ValidationError, model_validator

from auditor._config.validation import Schema
from auditor._results.destinations import FITTED_FORMAT
from auditor._util.errors import AuditError
from auditor._util.paths import path_of

FORMAT_VERSION = 1
_MOST_BYTES = 2**29
_AGAIN = "Make it again with `auditor fit`."
Numbers = Annotated[list[Annotated[float, Field(ge=-1e30, le=1e30)]], Field(min_length=1)]


class Lens(Schema):
    """For one layer and each of the model's outputs, two directions among the states."""

    effect: list[Numbers]  # along which a word's state tells what hiding it does
    leaning: list[Numbers]  # along which a text's mean state tells the output
    offset: Numbers  # of the latter


class Fit(Schema):
    format: str = FITTED_FORMAT
    format_version: int = FORMAT_VERSION
    model: str
    model_sha256: str  # of the weights, however they were loaded
    tokenizer_sha256: str | None
    heads: list[int]  # of each attention
    query: Annotated[int, Field(ge=-1, le=0)]
    # On texts that were held out: the mean correlation with what random hidings did.
    correlation: float
    correlation_of_attention: float | None
    texts: list[str]  # the keys of the records that it was fitted on
    mix: Numbers
    lenses: list[Lens]  # none for a generator, whose heads alone are mixed
    checksum: str = ""

    @model_validator(mode="after")
    def _is_regular(self) -> Self:
        counts = {len(part) for lens in self.lenses for part in (lens.effect, lens.leaning, lens.offset)}
        if len(counts) > 1 or any(len({*map(len, (*each.effect, *each.leaning))}) != 1 for each in self.lenses):
            raise ValueError("its directions differ in size")
        return self

    def digest(self) -> str:
        """Of its content, so that it outlasts a change of spacing or of the keys' order."""
        return hashlib.sha256(self.model_dump_json(exclude={"checksum"}).encode()).hexdigest()

    def as_bytes(self) -> bytes:
        return self.model_copy(update={"checksum": self.digest()}).model_dump_json().encode() + b"\n"


def read_fit(name: str) -> Fit:
    try:
        with path_of(name).open("rb") as file:
            content = file.read(_MOST_BYTES)
    except OSError as error:
        raise AuditError(f"Cannot read --fitted {name}: {error.strerror}. Name the file of `auditor fit`.") from error
    try:
        document = json.loads(content)
    except (ValueError, RecursionError):
        document = None
    if document is None and FITTED_FORMAT.encode() in content[:256]:
        raise AuditError(f"{name} is damaged: it is cut short, or no longer JSON. {_AGAIN}")
    if not isinstance(document, dict) or document.get("format") != FITTED_FORMAT:
        raise AuditError(
            f"{name} is not a file of `auditor fit`. Name one, or give ready-made heatmaps with --attributions."
        )
    if type(version := document.get("format_version")) is int and version > FORMAT_VERSION:
        raise AuditError(f"{name} has format {version}, which is newer than this auditor. Upgrade it, or fit again.")
    try:
        fit = Fit.model_validate(document)
    except ValidationError as error:
        where = next(iter(error.errors()[0]["loc"]), "lenses")
        raise AuditError(f"{name} is damaged: '{where}' is missing or wrong. {_AGAIN}") from None
    if fit.checksum != fit.digest():
        raise AuditError(f"{name} is damaged: its content does not match its checksum. {_AGAIN}")
    return fit
