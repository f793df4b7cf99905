"""Files in, records out."""

from auditor._data.formats import Data
from auditor._data.kinds import open_dataset
from auditor._data.records.dataset import Dataset
from auditor._data.records.record import Fields, Record

__all__ = ["Data", "Dataset", "Fields", "Record", "open_dataset"]
