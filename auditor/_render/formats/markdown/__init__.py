"""For a pull request comment."""

from auditor._render.formats.markdown.audit import of_audit
from auditor._render.formats.markdown.batch import of_batch

__all__ = ["of_audit", "of_batch"]
