"""Attribution methods. Each file gives its `METHODS`, and a report lists them in this order."""

from importlib import import_module

from auditor._core.method import Method

_FILES = (
    "attention",
    "attention_gradient",
    "gradient",
    "integrated_gradients",
    "loo",
    "shap",
    "context_cite",
    "keep_one",
    "fitted",
    "citations",
    "custom",
    "control",
)
METHODS: tuple[Method, ...] = tuple(each for file in _FILES for each in import_module(f"{__name__}.{file}").METHODS)
