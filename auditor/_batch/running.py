"""One batch: find what is done already, audit the rest, and write each report as it arrives."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from auditor._batch import cluster, folder
from auditor._batch.fingerprint import Fingerprinter, differences
from auditor._batch.folder import Entry
from auditor._batch.job import Failure, Job, Work
from auditor._batch.local import Event, run_locally
from auditor._errors import AuditError
from auditor._progress import Progress
from auditor._render.plain_text import inert
from auditor._report import Report, check_destination


def run_batch(
    checkpoints: Sequence[str], work: Work, out: Path, processes: int, scheduler: str | None, progress: Progress
) -> list[Entry]:
    """The caller has claimed `out`."""
    earlier = folder.earlier_reports(out)
    places = dict(zip(checkpoints, (out / name for name in folder.folder_names(checkpoints, earlier)), strict=True))
    if others := set(earlier.values()) - {place.name for place in places.values()}:
        progress.say(inert(f"{len(others)} reports in {out} are of other checkpoints, and stay out of the summary."))
    entries, jobs = _divide(places, work, progress)
    for job in jobs:
        check_destination(places[job.checkpoint], work.settings.baseline)
    if jobs:
        with ExitStack() as stack:
            if scheduler:
                events = cluster.run_on_cluster(
                    stack.enter_context(cluster.connected(scheduler)), work, jobs, progress.say
                )
            else:
                events = run_locally(work, jobs, processes)
            entries |= _collect(stack.enter_context(closing(events)), len(jobs), places, progress)
    ordered = [entries[checkpoint] for checkpoint in checkpoints]
    folder.write_results(out, ordered)
    return ordered


def _divide(places: dict[str, Path], work: Work, progress: Progress) -> tuple[dict[str, Entry], list[Job]]:
    """The reports that still hold, and the jobs for the rest."""
    fingerprinter = Fingerprinter(work)
    entries, jobs = {}, []
    changes: Counter[str] = Counter()
    progress.begin(f"Hashing {_checkpoints(len(places))}", len(places))
    for checkpoint, place in places.items():
        job = Job(checkpoint, fingerprinter.of(checkpoint))
        report = _saved(place)
        changed = _changes(report, job, fingerprinter) if report else []
        if report and not changed:
            entries[checkpoint] = _entry(job, place, report)
        else:
            jobs.append(job)
            changes.update(changed)
        progress.advance(1)
    if entries:
        progress.say(f"Reusing {len(entries)} of {len(places)} reports from an earlier run.")
    for part, count in changes.items():
        progress.say(inert(f"Auditing {_checkpoints(count)} again: the {part} changed."))
    return entries, jobs


def _saved(place: Path) -> Report | None:
    try:
        report = Report.load(place)
    except AuditError:
        return None
    return report if "batch" in report.run and not report.run.get("judged_again") else None


def _changes(report: Report, job: Job, fingerprinter: Fingerprinter) -> list[str]:
    stamp = report.run["batch"]
    if job.fingerprint["model"] is None:
        return ["model may have"]
    return differences(stamp["fingerprint"], job.fingerprint) or [
        f"loader's file {path}"
        for path, sha256 in stamp["loader_read"].items()
        if fingerprinter.file(Path(path)) != sha256
    ]


def _collect(events: Iterable[Event], total: int, places: dict[str, Path], progress: Progress) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    shares: dict[str, float] = {}
    progress.begin(f"Auditing {_checkpoints(total)}", total)
    for job, outcome in events:
        name = job.checkpoint
        share = outcome if isinstance(outcome, float) else 1.0
        if share > shares.get(name, 0):
            progress.advance(share - shares.get(name, 0))
            shares[name] = share
        if isinstance(outcome, Report):
            outcome.save(places[name])
            entries[name] = _entry(job, places[name], outcome)
            progress.say(inert(f"[{len(entries)}/{total}] {name}: {outcome.verdict}"))
        elif isinstance(outcome, Failure):
            if outcome.ends_batch:
                raise AuditError(outcome.message)
            if outcome.traceback:
                print(inert(outcome.traceback), file=sys.stderr)
            entries[name] = Entry(name, None, error=outcome.message, exit_code=outcome.exit_code)
            removed = " Its earlier report was removed." if folder.remove_report(places[name]) else ""
            progress.say(inert(f"[{len(entries)}/{total}] {name}: error. {outcome.message}{removed}"))
    return entries


def _entry(job: Job, place: Path, report: Report) -> Entry:
    return Entry(job.checkpoint, place.name, job.fingerprint, exit_code=report.exit_code)


def _checkpoints(count: int) -> str:
    return f"{count} checkpoint{'' if count == 1 else 's'}"
