"""A heatmap from the prediction's own pass, fitted to one model's reactions (after Cohen-Wang et al. 2025)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from auditor._config.definitions import MethodInfo
from auditor._core.example import Example
from auditor._core.method import Method
from auditor._core.model import Model
from auditor._core.probe import Probe
from auditor._methods.fitted.file import read_fit
from auditor._methods.fitted.heads import head_features
from auditor._methods.fitted.signals import Seen, Signals, features, lenses_of, toward_target
from auditor._util.causes import Cause
from auditor._util.errors import AuditError

_NO_FILE = Cause("no-fitted", "no --fitted file was given", "user")
_FIT_AGAIN = "Fit one to this model with `auditor fit`."

FITTED = Method(MethodInfo("fitted", signed=True), lambda probe, examples: [], unmet=lambda _: _NO_FILE, opt_in=True)
METHODS = (FITTED,)


def from_file(name: str) -> Method:
    fit = read_fit(name)
    mix, offsets = np.array(fit.mix), np.array([lens.offset for lens in fit.lenses])
    signals = Signals(fit.query, [torch.tensor([*lens.effect, *lens.leaning]).float().T for lens in fit.lenses])

    def accept(model: Model) -> None:
        if model.weights_sha256() != fit.model_sha256:
            raise AuditError(f"{name} was fitted to another model, {fit.model}: the weights differ. {_FIT_AGAIN}")
        if len({model.traits.kind.sha256, fit.tokenizer_sha256} - {None}) > 1:
            raise AuditError(f"{name} was fitted to these weights with another tokenizer. {_FIT_AGAIN}")
        if [site.heads for site in model.traits.sites] != fit.heads:
            raise AuditError(f"{name} was fitted to another attention of this model. {_FIT_AGAIN}")

    def scores(probe: Probe, example: Example, seen: Seen) -> np.ndarray:
        lenses = lenses_of(example, seen.states, offsets, toward_target(probe, example, offsets.shape[1]))
        return mix @ features(probe, example, seen, lenses)

    def attribute(probe: Probe, examples: Sequence[Example]) -> list[np.ndarray]:
        try:
            if not fit.lenses:
                return [mix @ head_features(probe, example) for example in examples]
            return [scores(probe, *pair) for pair in zip(examples, probe.read(examples, signals), strict=True)]
        except (IndexError, ValueError) as error:
            raise AuditError(f"{name} was fitted to other layers than this model shows. {_FIT_AGAIN}") from error

    return replace(
        FITTED,
        attribute=attribute,
        cost=lambda _, example: example.length,
        unmet=lambda _: None,
        opt_in=False,
        reader=signals if fit.lenses else None,
        accept=accept,
        seen=frozenset(fit.texts),
        sha256=fit.checksum,
    )
