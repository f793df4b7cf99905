"""Tests whether a model's attention and attribution heatmaps are its real reasons."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from auditor._util.errors import AuditError
from auditor._util.version import __version__ as __version__

if TYPE_CHECKING:
    from auditor._config.definitions import Measure
    from auditor._engine.audit import audit
    from auditor._engine.explainer import Explainer
    from auditor._engine.plugins.declaring import check, method
    from auditor._engine.shortcuts import shortcuts
    from auditor._models.user.predicting import wrap_predict
    from auditor._models.user.series import wrap_series
    from auditor._models.user.wrapped import wrap
    from auditor._report.report import Report
    from auditor._training.callback import AuditCallback
    from auditor._training.own_loop import faithfulness_loss

__all__ = [
    "AuditCallback",
    "AuditError",
    "Explainer",
    "Measure",
    "Report",
    "audit",
    "check",
    "faithfulness_loss",
    "method",
    "shortcuts",
    "wrap",
    "wrap_predict",
    "wrap_series",
]

# Loaded on first use, so that `--help` and reading a report never pay for torch.
_HOMES = {
    "AuditCallback": "_training.callback",
    "Explainer": "_engine.explainer",
    "Measure": "_config.definitions",
    "Report": "_report.report",
    "audit": "_engine.audit",
    "check": "_engine.plugins.declaring",
    "faithfulness_loss": "_training.own_loop",
    "method": "_engine.plugins.declaring",
    "shortcuts": "_engine.shortcuts",
    "wrap": "_models.user.wrapped",
    "wrap_predict": "_models.user.predicting",
    "wrap_series": "_models.user.series",
}


def __getattr__(name: str) -> Any:
    if name == "testing":
        return import_module("auditor.testing")
    if name not in _HOMES:
        raise AttributeError(f"module 'auditor' has no attribute {name!r}")
    return getattr(import_module(f"auditor.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
