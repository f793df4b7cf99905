"""What passes between the batch and its workers."""

from dataclasses import dataclass
from typing import Any

from auditor._config.policy import Policy
from auditor._config.settings import Settings
from auditor._report.report import Report

Fingerprint = dict[str, str | None]  # a hash for each thing that a report depends on and that needs no model loaded
Identity = dict[str, Any]  # what only a worker can tell: the loaded model, and the software that runs it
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
    plugins: dict[str, str | None]  # the hash of each
    timeout: float | None = None  # seconds for each checkpoint

    @property
    def runs_own_code(self) -> bool:
        """The user's, which may keep state."""
        return bool(self.settings.loader or self.plugins)


@dataclass(frozen=True)
class Job:
    checkpoint: str
    fingerprint: Fingerprint
    earlier: Identity | None = None  # of a saved report with the same fingerprint


@dataclass(frozen=True)
class Identified:
    """A job whose model has been loaded, and must be audited."""

    job: Job
    identity: Identity
    changed: list[str]  # since the saved report, if there is one


@dataclass(frozen=True)
class Audited:
    report: Report
    changed: list[str]


@dataclass(frozen=True)
class Unchanged:
    """The saved report still holds."""


@dataclass(frozen=True)
class Copy:
    """It is the same model as another checkpoint, whose audit will do for both."""

    of: str


@dataclass(frozen=True)
class Failure:
    """It goes into logs and stored files, so it holds no `AuditError.quote` and no unexpected exception's words."""

    message: str
    exit_code: int = BAD_INPUT
    traceback: str | None = None
    ends_batch: bool = False  # no other checkpoint could do better
    tainted: bool = False  # an earlier load in the same process may be the cause


Step = Job | Identified
Outcome = Audited | Unchanged | Copy | Failure
