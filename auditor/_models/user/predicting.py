"""`auditor.wrap_predict`: any function from a list of texts to their probabilities or scores."""

import inspect
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from auditor._config.class_names import class_names
from auditor._config.settings import Settings
from auditor._core.example import Example
from auditor._core.model import Model, Provenance
from auditor._models.data_shape import DataShape, NeedsPairs
from auditor._models.function.calling import Function
from auditor._models.function.verify import verify
from auditor._models.inputs.edited_text import EditedText
from auditor._models.loaded import LoadedModel
from auditor._models.meaning import OUTPUTS, TASKS, Stated
from auditor._util.errors import AuditError, unknown_name

_OUTPUT_BY_NAME = {"predict_proba": "probabilities", "decision_function": "logits"}


@dataclass(frozen=True)
class WrappedPredict:
    """What `wrap_predict` returns: pass it to `audit`, or return it from a loader."""

    predict: Callable[..., object]
    stated: Stated
    batch_size: int
    mask: str | None

    def loaded(self, name: str | None, settings: Settings, shape: DataShape) -> LoadedModel:
        two_lists = _required_arguments(self.predict) == 2
        _refuse_other_data(shape, two_lists)
        if settings.stride is not None:
            raise AuditError("--stride is for a Hugging Face model that extracts answers. Leave it out.")
        if settings.hide == "mask" and self.mask is None:
            raise AuditError(
                "--hide mask needs a text to put in a hidden word's place. "
                'Give it to auditor.wrap_predict, such as mask="[MASK]", or leave --hide out.'
            )
        ways = ("delete",) if self.mask is None else ("delete", "mask")
        kind = EditedText(self.mask, ways).preferring(settings.hide or "delete")
        provenance = Provenance(name or _name_of(self.predict), "function", {"sha256": None})
        stated = self.stated.under(settings, shape)

        def verified(examples: Sequence[Example], _: torch.device) -> Model:
            return verify(Function(self.predict, two_lists), kind, stated, self.batch_size, examples, provenance)

        return LoadedModel(kind, provenance, verified)


def wrap_predict(
    predict: Callable[..., object],
    labels: Sequence[str] | None = None,
    *,
    task: str | None = None,
    output: str | None = None,
    batch_size: int = 64,
    mask: str | None = None,
) -> WrappedPredict:
    """Makes any model auditable by the methods and checks that only hide words.

    predict: takes a list of texts, and returns a row of probabilities or scores for each: an array, a tensor or a
        list. If the data holds pairs, it gets a list of (first, second), or two lists if it takes two arguments.
    labels: the class names, in the order of the columns.
    task: "classes", "multi-label" or "score", where the output does not tell.
    output: "logits" or "probabilities", where the output does not tell.
    batch_size: the most texts in one call.
    mask: a text that the model reads as a hidden word, such as "[MASK]". Without it, words are only deleted.
    """
    if not callable(predict):
        raise AuditError(
            f"auditor.wrap_predict takes a function, not a {type(predict).__name__}. "
            "Pass the one that scores texts, such as model.predict_proba."
        )
    for kind, value, choices in (("task", task, TASKS), ("output", output, OUTPUTS)):
        if value is not None and value not in choices:
            raise unknown_name(kind, value, choices)
    if type(batch_size) is not int or batch_size < 1:
        raise AuditError("`batch_size` takes a whole number of at least 1.")
    if mask is not None and not (isinstance(mask, str) and mask.strip()):
        raise AuditError('`mask` takes the text of a hidden word, such as "[MASK]".')
    output = output or _OUTPUT_BY_NAME.get(getattr(predict, "__name__", ""))
    stated = Stated("auditor.wrap_predict", _labels(predict, labels), task, output)
    return WrappedPredict(predict, stated, batch_size, mask)


def _labels(predict: Callable[..., object], given: Sequence[str] | None) -> tuple[str, ...] | None:
    """scikit-learn sorts its classes, whatever order its user has in mind."""
    classes = getattr(getattr(predict, "__self__", None), "classes_", None)
    own = tuple(map(str, classes)) if getattr(classes, "ndim", 0) == 1 and classes is not None else None
    labels = own if given is None else class_names(given)
    if own and labels != own and sorted(labels or ()) == sorted(own):
        raise AuditError("`labels` is in another order than the model's own `classes_`. Leave `labels` out.")
    return labels


def _name_of(predict: Callable[..., object]) -> str:
    name = getattr(predict, "__name__", type(predict).__name__).strip("<>")
    return f"{type(predict.__self__).__name__}.{name}" if inspect.ismethod(predict) else name


def _required_arguments(predict: Callable[..., object]) -> int:
    try:
        parameters = inspect.signature(predict).parameters.values()
    except (TypeError, ValueError):
        return 1
    return sum(each.kind <= each.POSITIONAL_OR_KEYWORD and each.default is each.empty for each in parameters)


def _refuse_other_data(shape: DataShape, two_lists: bool) -> None:
    dataset = shape.dataset
    if dataset and shape.is_series:
        raise AuditError(
            f"{dataset.name} holds time series, and auditor.wrap_predict is for texts. "
            "Name a column of texts with --text-field, or use auditor.wrap_series."
        )
    if two_lists and not shape.pairs:
        remedy = "Name the other with --pair-field" if dataset else "Give both, each in its own quotes"
        raise NeedsPairs(f"The function takes two lists of texts, and one text was given. {remedy}.")
    if dataset and dataset.other_texts and not shape.pairs:
        text = f"--text-field {shlex.quote(str(dataset.fields.text).removeprefix('column '))}"
        raise AuditError(
            f"{dataset.name} has a second column of text, and the function may take one text or a pair. "
            f"Say which it is served: {text} --pair-field {dataset.other_texts[0]}, or {text} alone."
        )
