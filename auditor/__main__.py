"""The `auditor` program."""

import sys

from auditor._cli import run
from auditor._cli.no_verdict import ResultFiles
from auditor._cli.streams import steady_streams
from auditor._cli.supervisor import supervised


def main() -> None:
    steady_streams()
    arguments = sys.argv[1:]
    sys.exit(supervised(lambda: run(arguments), ResultFiles(arguments).state))


if __name__ == "__main__":
    main()
