"""Keeps the default folder, whose files hold the data's texts, out of git."""

from pathlib import Path

from auditor._results.folder import BATCH_MANIFEST, MANIFEST, write_file

_OURS = ("*.parquet", "*.html", MANIFEST, BATCH_MANIFEST, ".auditor-*", ".gitignore")


def ignore_in_git(folder: Path) -> None:
    """In a folder that also holds the user's own files, those stay visible."""
    if not (folder / ".gitignore").exists():
        entries = folder.iterdir() if folder.exists() else ()
        shared = any(not any(map(entry.match, _OURS)) and not (entry / MANIFEST).exists() for entry in entries)
        lines = ["# Written by the auditor: reports hold texts from the data.", *(_OURS if shared else ["*"])]
        write_file(folder / ".gitignore", "".join(f"{line}\n" for line in lines).encode())
