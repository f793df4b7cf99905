"""`auditor.Explainer`: the heatmaps that an audit tests, for a program that serves them."""

import copy
import os
from collections.abc import Sequence
from contextlib import chdir, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from auditor._config.policy_file import PolicyFile
from auditor._config.settings import Settings
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.model import TURN
from auditor._core.precision import plain_floats
from auditor._data import Data, Fields, Record
from auditor._engine.explaining.inputs import SourcesReader, TextReader, listed, series_in
from auditor._engine.explaining.ready import Ready, as_audited, on_examples, readable, refuse_unexplainable
from auditor._engine.explaining.result import Result, Results
from auditor._engine.explaining.weights import Weights
from auditor._engine.explaining.windows import NO_WORDS, Outcome, outcomes
from auditor._engine.loading import read_and_load
from auditor._engine.request import Request
from auditor._hooks.fast_linear import without_copies
from auditor._hooks.hooked_module import IDS
from auditor._models.builtin.loading import trained_columns
from auditor._models.data_shape import DataShape, NeedsPairs, NeedsSeries, NeedsSources
from auditor._models.inputs.subwords import SubwordEncoder
from auditor._models.loaded import LoadedModel
from auditor._models.loading import load_model
from auditor._models.user.wrapped import Wrapped
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed
from auditor._util.progress import Progress

_OF_AUDITS = (
    *("methods", "require", "checks", "examples", "baseline", "slice_by", "attributions"),
    *("only_class", "top", "heads", "no_text", "time_limit"),
)
# A model that knows most of these words is verified on them. Any other waits for its first inputs.
_STAND_INS = (
    "It was a good day, and we had a great time with the people there. I would not go back.",
    "What is the name of the new company? They said that it will be very bad for the world.",
    "She has two children and a small house in the city.",
)
_KNOWN_SHARE, _FEWEST_KNOWN = 0.75, 8


class Explainer:
    """Gives one method's heatmaps. It loads and verifies the model once, and may be called from any thread.

    model: whatever `audit` takes.
    method: a name such as "loo", or a function marked with `@auditor.method`.
    data: the data of the audit. With it, words are hidden and scores are scaled as in that audit.
    target: the class to explain. By default, the predicted one.
    options: those of `auditor explain`, such as `cutoff={"spam": 0.2}`, `max_length=128` or `seed=1`.

    Raises `AuditError` on bad input.
    """

    def __init__(
        self,
        model: Any,
        method: str | Method | None = None,
        *,
        data: Data | None = None,
        target: str | None = None,
        **options: Any,
    ) -> None:
        self._model, self._target = _with_own_tokenizer(model), target
        self._request = _request(model, method or ("fitted" if options.get("fitted") else None), options)
        self._settings = settings = self._request.settings
        refuse_unexplainable(settings, has_data=data is not None)
        (self.method,) = settings.methods or ()
        # Whoever else holds the module may change its weights.
        self._is_shared = not isinstance(model, str | os.PathLike) or settings.loader is not None
        self._fields = Fields(settings.text_field, settings.pair_field)
        self._folder = Path.cwd()
        self._loaded: LoadedModel | None = None
        self._ready: Ready | None = None
        self._weights: Weights | None = None
        self._reader: TextReader | SourcesReader | None = None  # None for time series
        self._shape = DataShape(None)
        with TURN, plain_floats(), chdir(self._folder), without_copies() if self._is_shared else nullcontext():
            self._open_alone() if data is None else self._open_on(data)
            if isinstance(module := getattr(model, "module", None), nn.Module):
                self._weights = Weights(module)

    def __call__(self, texts: Any) -> Any:
        """A `Result` for each input of a list, in order; or the one `Result` of an input that is given alone.

        An input is a text, a tuple of two, a dict like a record of the data, or an array of steps by variables.
        """
        items, is_alone = listed(texts, is_series=self._reader is None)
        with TURN:
            found = self._outcomes(items) if items else []
        results = Results(map(self._result, found))
        return results[0] if is_alone else results

    def __repr__(self) -> str:
        name = self._loaded.provenance.name if self._loaded else self._model
        return f"Explainer({name if isinstance(name, str | os.PathLike) else type(name).__name__!r}, {self.method!r})"

    @property
    def weights_changed(self) -> bool:
        """Whether the module's weights differ from those that it had when this was made."""
        with TURN:
            return self._weights is not None and self._weights.have_changed

    @property
    def notes(self) -> list[str]:
        """What a report would say of the model, warnings first."""
        return [*self._loaded.provenance.warnings, *self._loaded.provenance.notes] if self._loaded else []

    def _outcomes(self, items: Sequence[Any]) -> list[Outcome]:
        records: Sequence[Record | Outcome]
        if self._reader:
            records = self._reader.read(items)
        else:
            records = list(series_in(items, self._fields, self._shape.dataset).records())
        if self._ready is None:
            with plain_floats(), without_copies() if self._is_shared else nullcontext():
                records = self._open_on_first(items, records)
        if self._ready is None:
            return [each if isinstance(each, Outcome) else self._unread(each) for each in records]
        if self._weights:
            if self._methods[0].accept and self._weights.have_changed:
                raise AuditError(
                    "The model's weights have changed since this Explainer was made, and the heatmap was fitted to "
                    "the earlier ones. Fit it again with `auditor fit`, and make a new Explainer."
                )
            self._weights.copy_to(self._ready.model.module)
        return [each for window in outcomes(self._ready, self._methods, records, Progress()) for each in window]

    def _open_on(self, data: Data) -> None:
        sources, self._loaded = read_and_load(self._model, data, self._request)
        self._shape = shape = DataShape.of(sources.dataset, sources.first_page.records)
        self._keep(ready := as_audited(self._loaded, sources, self._request, self._target))
        if shape.is_sourced:
            self._reader = SourcesReader(self._fields, self._settings.answer_field)
        elif not shape.is_series:
            task = ready.model.traits.task
            of_ranker = shape.question_segment if task.is_score and ready.kind.only_segment is not None else None
            question = 1 - (shape.context_segment or 0) if task.predicts_text else of_ranker
            self._reader = TextReader(sources.dataset.fields, self._loaded.columns, shape.pairs, question, of_data=True)

    def _open_alone(self) -> None:
        """A model says what it reads by refusing anything else."""
        try:
            loaded = self._load(DataShape(None, pairs=self._settings.explain == "second"))
        except NeedsSeries:
            return
        except NeedsSources:
            self._load(DataShape(None, pairs=True, is_sourced=True))
            self._reader = SourcesReader(self._fields, self._settings.answer_field)
            return
        except NeedsPairs:
            loaded = self._load(DataShape(None, pairs=True))
        fields = self._fields if self._fields.text else trained_columns(self._model, self._settings) or self._fields
        encoder = getattr(loaded.kind, "encoder", None)
        is_ranker = loaded.kind.only_segment == 1 and self._settings.explain is None
        has_question = is_ranker or getattr(encoder, "context_segment", None) is not None
        takes_either = not self._shape.pairs and (encoder is None or isinstance(encoder, SubwordEncoder))
        pairs = None if takes_either else self._shape.pairs
        self._reader = TextReader(fields, loaded.columns, pairs, 0 if has_question else None)
        if encoder is not None and not loaded.columns and (examples := self._stand_ins(loaded)):
            with suppress(ModelFailed):  # it may take no inputs but those of its own data
                self._verify(loaded, examples)

    def _stand_ins(self, loaded: LoadedModel) -> list[Example]:
        seconds = [text if self._shape.pairs else None for text in reversed(_STAND_INS)]
        with suppress(AuditError, LookupError):  # a user's vocabulary may refuse words that it lacks
            examples = readable(loaded, self._settings, list(map(Record, (1, 2, 3), _STAND_INS, seconds)))
            words = {unit.text.lower() for each in examples for unit in each.units}
            # By their ids, since a vocabulary need not say which of them stands for an unknown word.
            ids = {number for each in examples for number in each.inputs[IDS][each.content].tolist()}
            if len(ids) >= max(_FEWEST_KNOWN, _KNOWN_SHARE * len(words)):
                return examples
        return []

    def _open_on_first(self, items: Sequence[Any], records: Sequence[Record | Outcome]) -> Sequence[Record | Outcome]:
        """Returns the records as they are read from now on."""
        usable = [each for each in records if isinstance(each, Record) and not each.is_blank]
        loaded = self._loaded
        if loaded is None:
            with chdir(self._folder):
                loaded = self._load(DataShape.of(series_in(items, self._fields), usable))
        elif (
            isinstance(self._reader, TextReader)
            and self._reader.pairs is None
            and usable
            and not hasattr(loaded.kind, "encoder")
        ):
            # A function is given either texts or pairs, and nothing but its inputs tells which.
            self._reader = replace(self._reader, pairs=usable[0].pair is not None)
            records = self._reader.read(items)
            usable = [each for each in records if isinstance(each, Record)]
        if examples := readable(loaded, self._settings, usable):
            self._verify(loaded, examples)
        return records

    def _load(self, shape: DataShape) -> LoadedModel:
        self._loaded, self._shape = load_model(self._model, self._settings, shape), shape
        return self._loaded

    def _verify(self, loaded: LoadedModel, examples: Sequence[Example]) -> None:
        # Which text of a pair is explained does not depend on whether the model was tried on pairs.
        ready = on_examples(loaded, self._settings, examples, self._target)
        self._keep(replace(ready, segment=0) if self._settings.explain == "first" and ready.segment is None else ready)

    def _keep(self, ready: Ready) -> None:
        self._methods = ready.runnable(self._request.registry)
        if self._is_shared and not hasattr(self._model, "module"):  # a loader's is first seen here
            self._weights = Weights(ready.model.module)
        self._ready = ready

    def _unread(self, record: Record) -> Outcome:
        return Outcome(record, self._loaded.kind.blank if self._loaded and record.is_blank else NO_WORDS)

    def _result(self, outcome: Outcome) -> Result:
        first, *later = map(self._of_one_target, outcome.each_target)
        has_statements = self._shape.is_sourced and not outcome.problem
        return replace(first, statements=(first, *later)) if has_statements else first

    def _of_one_target(self, outcome: Outcome) -> Result:
        scores, example, predicted = outcome.scores(self.method), outcome.example, outcome.predicted
        explained = example.target if example and not outcome.problem else None
        return Result(
            text=outcome.record.shown_text,
            pair=outcome.record.pair,
            prediction=outcome.output if outcome.output is not None else predicted.prediction if predicted else None,
            probability=outcome.probability,
            units=() if example is None or isinstance(scores, Cause) else example.units,
            scores=np.zeros(0) if isinstance(scores, Cause) else np.array(scores, dtype=np.float64),
            method=self.method,
            signed=self._ready is not None and self._methods[0].info.signed,
            target=explained.wording if explained and outcome.output is None else None,
            span=explained.span if explained else None,
            truncated=outcome.truncated,
            skipped=str(scores) if isinstance(scores, Cause) else None,
        )


def _request(model: Any, method: Any, options: dict[str, Any]) -> Request:
    if unused := [name for name in _OF_AUDITS if options.get(name) is not None]:
        remedy = "Give one as `method`" if unused[0] == "methods" else "Leave it out"
        raise AuditError(f"`{unused[0]}` is an option of an audit, and not of an Explainer. {remedy}.")
    if not isinstance(method, str | Method) or (isinstance(method, str) and "," in method):
        raise AuditError(
            "An Explainer takes one method: the name of one that passed the audit, as in "
            'method="loo", or a function marked with @auditor.method.'
        )
    module = getattr(model, "module", None)
    if isinstance(module, nn.Module) and options.get("device") in (None, "auto"):  # elsewhere it would need a copy
        options = options | {"device": next((str(each.device) for each in module.parameters()), "auto")}
    settings = Settings.of(options | {"methods": method if isinstance(method, str) else method.name})
    if policy_file := PolicyFile.for_audit(settings):
        settings = policy_file.with_cutoff(settings)
    return Request.of(settings, None, [] if isinstance(method, str) else [method])


def _with_own_tokenizer(model: Any) -> Any:
    """Each call of a Hugging Face tokenizer sets its padding and truncation, for every thread that uses it."""
    if isinstance(model, Wrapped) and isinstance(model.encoder, SubwordEncoder):
        return replace(model, encoder=replace(model.encoder, tokenizer=copy.deepcopy(model.encoder.tokenizer)))
    return model
