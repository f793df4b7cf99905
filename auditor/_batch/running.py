"""One batch: find what is done already, audit the rest, and write each report as it arrives."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from auditor._batch import cluster, folder
from auditor._batch.copies import Originals, numbered_first
from auditor._batch.fingerprint import Fingerprinter, differences
from auditor._batch.folder import Entry
from auditor._batch.job import Audited, Copy, Failure, Identity, Job, Unchanged, Work
from auditor._batch.local import Event, run_locally
from auditor._render.one_line import one_line
from auditor._render.plain_text import inert
from auditor._report.report import Report, check_destination
from auditor._results.folder import MANIFEST
from auditor._util.errors import AuditError
from auditor._util.progress import Progress


def run_batch(
    checkpoints: Sequence[str],
    work: Work,
    out: Path,
    processes: int,
    scheduler: str | None,
    progress: Progress,
    timeout: float | None = None,
) -> list[Entry]:
    """The caller has claimed `out`. `timeout` is the seconds that each checkpoint may take."""
    work = replace(work, timeout=timeout)
    earlier = folder.earlier_reports(out)
    names = folder.folder_names(checkpoints, earlier, (report.parent.name for report in out.glob(f"*/{MANIFEST}")))
    folders = dict(zip(checkpoints, names, strict=True))
    places = {checkpoint: out / folders[checkpoint] for checkpoint in numbered_first(checkpoints)}
    if others := set(earlier.values()) - set(names):
        progress.say(one_line(f"{len(others)} reports in {out} are of other checkpoints, and stay out of the summary."))
    for place in places.values():
        check_destination(place, work.settings.baseline)
    jobs = _jobs(places, work, progress)
    with ExitStack() as stack:
        if scheduler:
            events = cluster.run_on_cluster(stack.enter_context(cluster.connected(scheduler)), work, jobs, progress.say)
        else:
            events = run_locally(work, jobs, processes)
        entries = _collect(stack.enter_context(closing(events)), places, progress)
    ordered = [entries[checkpoint] for checkpoint in checkpoints]
    folder.write_results(out, ordered)
    return ordered


def _jobs(places: dict[str, Path], work: Work, progress: Progress) -> list[Job]:
    """One for every checkpoint, since only a worker that has loaded the model can tell that a report still holds."""
    fingerprinter = Fingerprinter(work)
    jobs = []
    changes: Counter[str] = Counter()
    progress.begin(f"Hashing {_checkpoints(len(places))}", len(places))
    for checkpoint, place in places.items():
        job = Job(checkpoint, fingerprinter.of(checkpoint))
        if stamp := _stamp(place):
            changed = differences(job.fingerprint, stamp["fingerprint"]) if "identity" in stamp else ["auditor's code"]
            changes.update(changed)
            job = job if changed else replace(job, earlier=stamp["identity"])
        jobs.append(job)
        progress.advance(1)
    _say_changes(changes, progress)
    return jobs


def _stamp(place: Path) -> dict[str, Any] | None:
    """What a batch noted in the report there, if that is whole."""
    try:
        run = Report.load(place).run
    except AuditError:
        return None
    return None if run.get("judged_again") else run.get("batch")


def _collect(events: Iterable[Event], places: dict[str, Path], progress: Progress) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    identities: dict[str, Identity] = {}
    copies: dict[str, str] = {}  # the checkpoint that was audited in each one's place
    shares: dict[str, float] = {}
    changes: Counter[str] = Counter()
    reused = 0
    progress.begin(f"Auditing {_checkpoints(len(places))}", len(places))
    for job, outcome in events:
        name, place = job.checkpoint, places[job.checkpoint]
        share = outcome if isinstance(outcome, float) else 1.0
        if share > shares.get(name, 0):
            progress.advance(share - shares.get(name, 0))
            shares[name] = share
        if isinstance(outcome, Audited):
            outcome.report.save(place)
            changes.update(outcome.changed)
            entries[name], said = _entry(name, place, outcome.report), str(outcome.report.verdict)
            identities[name] = outcome.report.run["batch"]["identity"]
        elif isinstance(outcome, Unchanged):
            entries[name], said = _reused(job, place)
            if entries[name].error is None and job.earlier:
                identities[name] = job.earlier
                reused += 1
        elif isinstance(outcome, Copy):
            copies[name], said = outcome.of, one_line(f"the same model as {outcome.of}")
            entries[name] = Entry(name, None, error=f"It is {said}, which could not be audited.")
        elif isinstance(outcome, Failure):
            entries[name], said = _failed(name, place, outcome)
        else:
            continue
        progress.say(inert(f"[{len(entries)}/{len(places)}] {one_line(name)}: {said}"))
    if reused:
        progress.say(f"Reusing {reused} of {len(places)} reports from an earlier run.")
    _say_changes(changes, progress, "Audited")
    return entries | _each_model_once(list(places), entries, identities, copies)


def _each_model_once(
    checkpoints: Sequence[str], entries: dict[str, Entry], identities: dict[str, Identity], copies: dict[str, str]
) -> dict[str, Entry]:
    """The entries that have a report. A model goes by its first name, under whichever names it was audited."""
    originals, found = Originals(), dict[str, Entry]()
    for name in checkpoints:
        if (audited := copies.get(name, name)) in identities:
            first = originals.of(name, identities[audited])
            shared = found.get(first, entries[audited])
            found[name] = replace(shared, checkpoint=name, same_as=None if first == name else first)
    return found


def _reused(job: Job, place: Path) -> tuple[Entry, str]:
    report = Report.load(place)
    if report.run.get("batch", {}).get("identity") != job.earlier:
        return _failed(job.checkpoint, place, Failure(f"{place} was replaced during this batch. Run it again."))
    return _entry(job.checkpoint, place, report), f"{report.verdict} (reused)"


def _failed(name: str, place: Path, failure: Failure) -> tuple[Entry, str]:
    message = failure.message
    for part in Path(name).parts:  # the message's own line breaks stay, since it may end in code
        message = message.replace(part, one_line(part))
    if failure.ends_batch:
        raise AuditError(message)
    if failure.traceback:
        print(inert(failure.traceback), file=sys.stderr)
    kept = f"\n  An earlier report stays in {one_line(str(place))}, outside the summary."
    entry = Entry(name, None, error=message, exit_code=failure.exit_code)
    return entry, f"error. {message}{kept if (place / MANIFEST).exists() else ''}"


def _entry(name: str, place: Path, report: Report) -> Entry:
    return Entry(name, place.name, report.run["batch"]["fingerprint"], exit_code=report.exit_code)


def _say_changes(changes: Counter[str], progress: Progress, verb: str = "Auditing") -> None:
    for part, count in changes.items():
        progress.say(one_line(f"{verb} {_checkpoints(count)} again: the {part} changed."))


def _checkpoints(count: int) -> str:
    return f"{count} checkpoint{'' if count == 1 else 's'}"
