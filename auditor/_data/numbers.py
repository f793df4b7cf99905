"""Reads the numbers of a time series, and says what is wrong with one that is not a number."""

import math
import re
from decimal import Decimal
from typing import Any

import numpy as np

from auditor._util.errors import AuditError

_MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "none"])
_LARGEST = float(np.finfo(np.float32).max)
_STARTS_AS_A_NUMBER = re.compile(r"\W*\d")  # as "37 C" and "<5" do
DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class NotANumber(ValueError):
    """Its message completes "the record has ..."."""

    def __init__(self, what: str, is_numeric: bool = False, quote: str | None = None) -> None:
        super().__init__(what)
        self.quote = quote
        self.is_numeric = is_numeric  # though of no use


def number_in(value: Any) -> float:
    """NaN where it is missing."""
    if value is None:
        return math.nan
    if not isinstance(value, str | int | float | Decimal):
        raise NotANumber(f"a {type(value).__name__} in a number's place")
    try:
        number = float(value)
    except OverflowError:
        number = math.inf
    except ValueError:
        text = str(value)[:40]
        raise NotANumber("text in a number's place", bool(_STARTS_AS_A_NUMBER.match(text)), text) from None
    if abs(number) > _LARGEST:
        raise NotANumber("an infinite value" if math.isinf(number) else "a value too large to use", True, f"{number:g}")
    return number


def all_usable(values: np.ndarray) -> bool:
    return not (np.abs(values) > _LARGEST).any()


class TableNumbers:
    """Reads the cells of one table, in which people write missing values, and decimals, in their own ways."""

    def __init__(self) -> None:
        self._first_comma: tuple[str, str] | None = None
        self._has_point = self._has_plain_comma = False

    def read(self, value: Any, where: str) -> float:
        if not isinstance(value, str):
            return number_in(value)
        text = value.strip().lower().replace("\u2212", "-")
        if text in _MISSING:
            return math.nan
        if "," in text and DECIMAL_COMMA.fullmatch(text):
            self._first_comma = self._first_comma or (where, text)
            self._has_plain_comma |= not THOUSANDS.fullmatch(text)
            return number_in(text.replace(",", "."))
        self._has_point |= "." in text
        return float(text == "true") if text in ("true", "false") else number_in(value.replace("\u2212", "-"))

    def check_commas(self) -> None:
        """A comma is a decimal mark only if the table has no other, and some number shows it to be one."""
        if self._first_comma and (self._has_point or not self._has_plain_comma):
            where, text = self._first_comma
            raise AuditError(
                f"{where} has a value whose comma could mark decimals or thousands. "
                "Write every number with a decimal point, and no other mark.",
                quote=text[:40],
            )
