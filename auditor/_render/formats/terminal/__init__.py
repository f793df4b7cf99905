"""For a terminal: 80 columns, and as clear without colour as with it."""

from auditor._render.formats.terminal.audit import of_audit, of_verdict, of_witnesses
from auditor._render.formats.terminal.batch import of_batch

__all__ = ["of_audit", "of_batch", "of_verdict", "of_witnesses"]
