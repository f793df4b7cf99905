"""Writes report folders under stress, for test_report_folder.py. It loads nothing slow, so it can fork freely."""

import itertools
import os
import resource
import signal
import sys
from pathlib import Path

from auditor._results import folder as _folder
from auditor._util.errors import AuditError


def files_of(report):
    return {path.name: path.read_bytes() for path in Path(report).iterdir()}


def forked(work, *arguments):
    if child := os.fork():
        return child
    code = 1
    try:
        work(*arguments)
        code = 0
    except AuditError as error:
        print(error, flush=True)
        code = 2
    finally:
        os._exit(code)


def status(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def write_until_killed(folder, files, moment):
    """A moment is the start of any call that could change the disk."""
    calls = itertools.count()

    def watch(frame, event, function):
        touches_disk = event == "c_call" and function.__name__ in _CHANGES
        if touches_disk and next(calls) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(watch)
    _folder.write_folder(folder, files)


_CHANGES = {
    "mkdir",
    "open",
    "write",
    "flush",
    "fsync",
    "replace",
    "unlink",
    "rmdir",
    "lstat",
}


def kill(root, start, old, new):
    """A folder for each moment, each as the killed writer left it."""
    for moment in itertools.count():
        folder = Path(root, str(moment), "audit")
        if start != "nothing":
            _folder.write_folder(folder, files_of(old))
            (folder / "notes.txt").write_text("mine")
        if (code := status(forked(write_until_killed, folder, files_of(new), moment))) != -signal.SIGKILL:
            return code


def race(folder, *reports):
    def write_often(files):
        for _ in range(25):
            _folder.write_folder(Path(folder), files)

    return max(status(child) for child in [forked(write_often, files_of(report)) for report in reports])


def limited(folder, report):
    """The operating system refuses the larger files halfway through, as on a full disk."""
    files = files_of(report)

    def write():
        most = max(map(len, files.values())) // 2
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
        _folder.write_folder(Path(folder), files)

    return status(forked(write))


if __name__ == "__main__":
    sys.exit({"kill": kill, "race": race, "limited": limited}[sys.argv[1]](*sys.argv[2:]))
