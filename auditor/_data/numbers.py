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
_THOUSANDS_BY_POINT = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")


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

    def __init__(self, may_group_thousands: bool) -> None:
        self._may_group_thousands = may_group_thousands
        self._first_comma: tuple[str, str] | None = None
        self._first_point: tuple[str, str] | None = None
        self._has_plain_point = self._has_plain_comma = False  # one that can only be a decimal mark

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
        number = float(text == "true") if text in ("true", "false") else number_in(value.replace("\u2212", "-"))
        if "." in text and not self._has_plain_point:
            self._first_point = self._first_point or (where, text)
            self._has_plain_point = not _THOUSANDS_BY_POINT.fullmatch(text)
        return number

    def check_marks(self) -> None:
        """A comma is a decimal mark only if the table has no other, and some number shows it to be one.

        The same goes for a point, in a table from where people write 1.761 for 1761.
        """
        if self._first_point and not self._has_plain_point and (self._may_group_thousands or self._has_plain_comma):
            where, text = self._first_point
            raise AuditError(
                f"{where} has a value whose point could mark decimals or thousands. "
                "Write thousands with no mark; or, if points mark decimals, add a 0 to the end of that value.",
                quote=text[:40],
            )
        if self._first_comma and (self._first_point or not self._has_plain_comma):
            where, text = self._first_comma
            raise AuditError(
                f"{where} has a value whose comma could mark decimals or thousands. "
                "Write every number with a decimal point, and no other mark.",
                quote=text[:40],
            )
