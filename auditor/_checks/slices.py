"""The worst group of records. Judging gives these rows, and only where a group keeps a method from passing."""

from auditor._config.definitions import CheckInfo, Measure
from auditor._core.check import Check

INFO = CheckInfo(
    "slices",
    "Does it hold for every group of records?",
    (
        Measure("lowest", "Its worst group of records", bounds=None),
        Measure("highest", "Its worst group of records, where less is better", bounds=None, higher_is_better=False),
    ),
    whole_data=True,
    derived=True,
)
CHECK = Check(INFO, by_default=lambda audit: False)
