"""`auditor report`."""

import os
import shlex
from typing import Annotated

import typer

from auditor._cli import options
from auditor._cli.batch import refuse_for_one_model, report_batch
from auditor._cli.renderings import check_renderings, show, show_witnesses
from auditor._results.destinations import inputs_of
from auditor._results.folder import BATCH_MANIFEST
from auditor._util.errors import AuditError
from auditor._util.paths import path_of


def report(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="A folder that check or batch wrote.")],
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="METHOD", help="Judge this explanation. Repeatable. Default: as audited."),
    ] = None,
    policy: Annotated[
        str | None, typer.Option(metavar="FILE", help="Judge by these rules. Default: the saved policy.")
    ] = None,
    budget: options.Budget = None,
    no_text: options.NoText = False,
    witnesses: Annotated[
        bool,
        typer.Option("--witnesses", help="Print the texts whose causes the heatmap missed, in place of the tables."),
    ] = False,
    details: options.Details = False,
    show_text: options.ShowText = False,
    as_json: options.AsJson = False,
    html: options.Html = None,
    markdown: options.Markdown = None,
    junit: options.Junit = None,
    card: options.Card = None,
) -> int:
    """Judge or render a saved report again, without the model.

    The saved report is left as it is. The exit codes are those of check.
    """
    from auditor._config.settings import Settings

    settings = Settings.of({"require": require, "policy": policy, "budget": budget})
    wanted = {"html": html, "markdown": markdown, "junit": junit, "card": card}
    check_renderings(wanted, inputs_of({"folder": folder, "policy": policy}))

    from auditor._report.no_text import without_text
    from auditor._report.rejudge import rejudged, with_budget
    from auditor._report.report import Report

    def judge(saved: Report) -> Report:
        judged = with_budget(rejudged(saved, settings.policy, settings.require), settings.budget)
        return without_text(judged) if no_text else judged

    if witnesses and (as_json or any(wanted.values())):
        raise AuditError("--witnesses prints only them. Ask for other outputs in a second command.")
    given = {"--policy": policy, "--budget": budget and f"{budget:g}"}
    repeated = [shlex.join([flag, str(value)]) for flag, value in given.items() if value] + ["--no-text"] * no_text
    if os.path.lexists(path_of(folder) / BATCH_MANIFEST) and not witnesses:
        refuse_for_one_model(folder, card, show_text)
        return report_batch(path_of(folder), judge, wanted, as_json, no_text, details, repeated)
    judged = judge(Report.load(folder))
    if witnesses:
        show_witnesses(judged)
    else:
        show(judged, wanted, as_json, folder, {"details": details, "show_text": show_text}, options=repeated)
    return judged.exit_code
