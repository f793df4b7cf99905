"""`auditor batch`, and `auditor report` on the folder that it writes."""

import inspect
import math
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from auditor._cli.check import check
from auditor._cli.default_folder import ignore_in_git
from auditor._cli.renderings import Wanted, check_renderings, show_as
from auditor._render.one_line import one_line
from auditor._results.destinations import check_batch_folder, inputs_of
from auditor._results.folder import DEFAULT_FOLDER
from auditor._util.access import PUBLIC
from auditor._util.errors import AuditError
from auditor._util.paths import path_of

if TYPE_CHECKING:
    from auditor._batch.folder import Entry
    from auditor._report.report import Report

Judge = Callable[["Report"], "Report"]
EXAMPLES = 128
_GRAVEST_FIRST = (4, 2, 1, 3, 0)


def batch(
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL...", help="Checkpoints, folders of them, Trainer output folders, globs or hub names."
        ),
    ],
    data: Annotated[
        str, typer.Option("--data", metavar="DATA", help="Inputs like those the models serve; - reads standard input.")
    ],
    out: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="The folder for the reports and their summary. Default: audit, which git ignores."
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Audit N at a time, sharing the cores or the GPUs. Default: 1."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Audit on this Dask cluster, such as tcp://127.0.0.1:8786.")
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="End a checkpoint that takes longer, and go on with the rest."),
    ] = None,
    examples: Annotated[
        str | None,
        typer.Option(metavar="N|all|auto", help=f"The sample size. Default: {EXAMPLES}, or the baseline's examples."),
    ] = None,
    card: Annotated[str | None, typer.Option(hidden=True)] = None,
    show_text: Annotated[bool, typer.Option("--show-text", hidden=True)] = False,
    **options: Any,
) -> int:
    """Audit many checkpoints on the same examples, and compare them. The same command again resumes.

    The exit code is the gravest of theirs: 4 a crash, 2 bad input, 1 fail, 3 inconclusive, 0 pass.
    """
    refuse_for_one_model(DEFAULT_FOLDER if out is None else out, card, show_text)
    inputs = inputs_of(options | {"data": data})
    from auditor._config.policy_file import PolicyFile
    from auditor._config.settings import Settings

    settings = Settings.among(options | {"examples": examples})
    policy_file = PolicyFile.for_audit(settings)
    if scheduler is not None and (jobs or not scheduler.strip()):
        raise AuditError("Give either --jobs N, or --scheduler with an address. A cluster's workers set its width.")
    if timeout is not None and not 0 < timeout < math.inf:
        raise AuditError(f"--timeout takes a number of seconds above 0, not '{timeout:g}'.")
    wanted = {kind: options[kind] for kind in ("html", "markdown", "junit")}

    from auditor._batch import cluster, folder
    from auditor._batch.discovery import find_checkpoints
    from auditor._batch.inputs import checked_work
    from auditor._batch.running import run_batch
    from auditor._engine.request import Request
    from auditor._util.progress import on_stderr

    if scheduler:
        cluster.require_dask()
    place = path_of(DEFAULT_FOLDER if out is None else out)
    found = find_checkpoints(models, place, has_loader=bool(settings.loader))
    inputs += [*inputs_of({"policy": policy_file and policy_file.name}), *map(path_of, found.checkpoints)]
    check_renderings(wanted, [*inputs, place])
    check_batch_folder(place, inputs)
    with redirect_stdout(sys.stderr):  # whatever a plug-in prints must not end up in the results
        request = Request.of(settings, policy_file)
    if examples is None and not settings.baseline:
        size = max(EXAMPLES, request.policy.min_examples)
        request = replace(request, settings=request.settings.model_copy(update={"examples": size}))
    work = checked_work(data, place, request)
    with folder.claimed(place):
        if out is None:
            ignore_in_git(place)
        with on_stderr() as progress:
            if left_out := found.left_out:
                more = f" and {len(left_out) - 3} more" if len(left_out) > 3 else ""
                progress.say(one_line(f"Not checkpoints, so left out: {', '.join(left_out[:3])}{more}."))
            entries = run_batch(found.checkpoints, work, place, jobs or 1, scheduler, progress, timeout=timeout)
        return _show(place, entries, lambda report: report, wanted, options["as_json"], options["details"])


def _with_options_of_check(command: Callable[..., int]) -> inspect.Signature:
    own = dict(inspect.signature(command).parameters)
    del own["options"]
    inherited = [option for name, option in inspect.signature(check).parameters.items() if name not in ("model", *own)]
    return inspect.Signature([*own.values(), *inherited], return_annotation=int)


batch.__signature__ = _with_options_of_check(batch)  # type: ignore[attr-defined]


def refuse_for_one_model(folder: str, card: str | None, show_text: bool) -> None:
    if option := "--card FILE" if card is not None else "--show-text" * show_text:
        raise AuditError(
            f"{option.split()[0]} is for one model, not a batch. Leave it out, and then name one checkpoint's folder: "
            f"auditor report {one_line(str(Path(folder, 'CHECKPOINT')))} {option}"
        )


def report_batch(
    folder: Path,
    judge: Judge,
    wanted: Wanted,
    as_json: bool,
    no_text: bool = False,
    details: bool = False,
    repeated: Sequence[str] = (),
) -> int:
    """`repeated` holds the options that a proposed `auditor report` must have too."""
    from auditor._batch.folder import read_entries

    entries = read_entries(folder)
    if no_text:
        withheld = "It could not be audited. --no-text withheld the reason, which may quote the data."
        entries = [replace(entry, error=entry.error and withheld) for entry in entries]
    return _show(folder, entries, judge, wanted, as_json, details, repeated)


def _show(
    folder: Path,
    entries: Sequence["Entry"],
    judge: Judge,
    wanted: Wanted,
    as_json: bool,
    details: bool,
    repeated: Sequence[str] = (),
) -> int:
    from auditor._batch.folder import report_of
    from auditor._render.formats import html
    from auditor._render.sections.audit import Account
    from auditor._render.sections.batch import Batch
    from auditor._render.sections.checkpoints import Audited, Checkpoint, NotAudited

    codes, access = [], set(PUBLIC)
    distinct = [entry for entry in entries if not entry.same_as]

    def checkpoint_of(entry: "Entry") -> Checkpoint:
        """Only one report is in memory at a time."""
        if isinstance(report := report_of(folder, entry), str):
            codes.append(2 if entry.folder else entry.exit_code)
            return NotAudited(entry.checkpoint, report)
        report = judge(report)
        codes.append(report.exit_code)
        access.update(report._access)
        account = Account(report, str(folder / str(entry.folder)), repeated)
        page = None if wanted["html"] is None else html.within_batch(account, len(distinct))
        return Audited.of(entry.checkpoint, account, page)

    copies = {entry.checkpoint: entry.same_as for entry in entries if entry.same_as}
    said = Batch(list(map(checkpoint_of, distinct)), copies)
    show_as(lambda form: form.of_batch, said, wanted, as_json, str(folder), frozenset(access), details=details)
    return min(codes, key=_GRAVEST_FIRST.index)
