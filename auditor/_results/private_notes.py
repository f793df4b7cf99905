"""The notes of a report that may quote the data, and so are only for a terminal and the HTML page."""

from typing import Any


def private_notes(run: dict[str, Any]) -> list[str]:
    """A report that does not list them is from a version whose notes on the data quoted cells."""
    return list(run["data"].get("private_notes", run["data"]["notes"]))


def public_notes(run: dict[str, Any]) -> list[str]:
    private = private_notes(run)
    notes = [note for note in run["notes"] if note not in private]
    withheld = f"The notes on the data ({len(private)}) are withheld, since they may quote it. They are in run.json."
    return [*notes, withheld] if private else notes
