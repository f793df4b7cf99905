"""Tests whether a model's attention and attribution heatmaps are its real reasons."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from auditor._util.errors import AuditError
from auditor._util.version import __version__ as __version__

if TYPE_CHECKING:
    from auditor._engine.audit import audit
    from auditor._models.user.wrapped import wrap
    from auditor._report.report import Report

__all__ = ["AuditError", "Report", "audit", "wrap"]

# Loaded on first use, so that `--help` and reading a report never pay for torch.
_HOMES = {"audit": "_engine.audit", "wrap": "_models.user.wrapped", "Report": "_report.report"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'auditor' has no attribute {name!r}")
    return getattr(import_module(f"auditor.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
