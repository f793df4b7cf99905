"""What passes between the batch and its workers."""

from dataclasses import dataclass

from auditor._policy import Policy
from auditor._settings import Settings

Fingerprint = dict[str, str | None]  # a hash for each thing that a report depends on
BAD_INPUT, BUG = 2, 4


@dataclass(frozen=True)
class Work:
    """What every checkpoint of a batch has in common."""

    id: str
    cwd: str
    out: str
    data: str
    piped: bytes | None  # the data itself, where it came from a pipe
    data_hashes: dict[str, str | None]  # under their names in run.json
    settings: Settings
    policy: Policy


@dataclass(frozen=True)
class Job:
    checkpoint: str
    fingerprint: Fingerprint


@dataclass(frozen=True)
class Failure:
    message: str
    exit_code: int = BAD_INPUT
    traceback: str | None = None
    ends_batch: bool = False  # no other checkpoint could do better
    tainted: bool = False  # an earlier audit in the same process may be the cause
