"""One time series, and the variables that all those of a data set share."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from auditor._data.records.record import Record
from auditor._util.seeds import digest


@dataclass(frozen=True, kw_only=True)
class SeriesRecord(Record):
    text: str = ""
    series: np.ndarray = field(compare=False)  # steps by variables; NaN where missing

    @cached_property
    def key(self) -> str:
        # One spelling of NaN, and of zero.
        return digest(self.series.shape, (np.nan_to_num(self.series, nan=np.inf) + 0).tobytes().hex()).hex()

    @property
    def shown_text(self) -> None:
        return None

    @property
    def is_blank(self) -> bool:
        return bool(np.isnan(self.series).all())

    @property
    def size(self) -> int:
        return super().size + self.series.size


@dataclass(frozen=True)
class Variables:
    count: int
    names: tuple[str, ...] | None
    first_record: int  # that has them; for messages
