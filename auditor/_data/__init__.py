"""Files in, records out."""

from auditor._data.dataset import Data, Dataset, open_dataset
from auditor._data.records import Fields, Record

__all__ = ["Data", "Dataset", "Fields", "Record", "open_dataset"]
