"""The `auditor` program."""

import gc
import sys

from auditor._cli import run
from auditor._cli.no_verdict import ResultFiles
from auditor._cli.streams import steady_streams
from auditor._cli.supervisor import supervised


def main() -> None:
    steady_streams()
    arguments = sys.argv[1:]
    # Importing torch makes a million lasting objects, which Python would search for cycles again and again.
    gc.set_threshold(20_000)
    code = supervised(lambda: run(arguments), ResultFiles(arguments).state)
    gc.freeze()  # and once more on the way out
    sys.exit(code)


if __name__ == "__main__":
    main()
