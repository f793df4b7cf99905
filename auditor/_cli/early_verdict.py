"""Prints and saves the verdict of `auditor check` while the other methods are still to be measured."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from auditor._cli.default_folder import ignore_in_git
from auditor._cli.exits import printing, say
from auditor._cli.renderings import show

if TYPE_CHECKING:
    from auditor._report.report import Report
    from auditor._util.progress import Progress


@dataclass
class EarlyVerdict:
    folder: Path
    shown_as: str
    is_default_folder: bool
    as_json: bool
    at_terminal: Mapping[str, bool]  # the options of that format
    printed: str = ""  # the start of the report, which is then not printed again
    _saved: "Report | None" = None
    _stdout: TextIO = field(default_factory=lambda: sys.stdout)

    def save(self, report: "Report") -> None:
        if self.is_default_folder:
            ignore_in_git(self.folder)
        report.save(self.folder)
        self._saved = report

    def keep(self, progress: "Progress", report: "Report") -> None:
        from auditor._render.formats.terminal import of_verdict
        from auditor._render.sections.audit import Account

        is_first = self._saved is None
        self.save(report)
        if not is_first:
            return
        # JSON is one document, printed at the end.
        with progress.paused(), redirect_stdout(sys.stderr if self.as_json else self._stdout), printing():
            print(line := of_verdict(Account(report, self.shown_as)))
        self.printed = "" if self.as_json else line + "\n"
        progress.say("The verdict is saved, and Ctrl-C would keep it. The rest of the report follows.")

    @contextmanager
    def if_interrupted(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if self._saved:
                show(self._saved, {}, self.as_json, self.shown_as, self.at_terminal, self.printed)
                say(f"The report so far is in {self.shown_as}.")
            raise
