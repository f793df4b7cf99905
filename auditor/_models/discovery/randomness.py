"""Makes a module give the same output twice, or refuses it."""

import pickle
import random
from dataclasses import replace

import numpy as np
import torch

from auditor._core.model import Provenance
from auditor._hooks.hooked_module import HookedModule
from auditor._models.discovery.short_inputs import ShortInputs, agree_closely
from auditor._util.errors import AuditError

_TRIES = 48  # of a module that draws random numbers: a light noise spares most runs, and some draws go unused


def repeatable(hooked: HookedModule, short: ShortInputs, provenance: Provenance) -> HookedModule:
    if _repeats(hooked, short):
        return hooked
    hooked = replace(hooked, no_dropout=True)
    if not _repeats(hooked, short):
        raise AuditError(
            "Two runs of the model on the same input differ, even with dropout off, so no erasure can be measured. "
            "Remove what is random or carried between calls (words dropped at random, or an initial hidden state)."
        )
    provenance.warnings.append("The model leaves dropout on in eval mode. It was audited with dropout off.")
    return hooked


def _repeats(hooked: HookedModule, short: ShortInputs) -> bool:
    before, first = _random_state(short.device), hooked.run(short.one)
    draws = _random_state(short.device) != before
    hooked.run(short.batch(short.longer[1:2]))  # exposes state carried from one call to the next
    if not draws:
        return all(agree_closely(first, hooked.run(short.one)) for _ in range(2))
    real = short.batch([short.real])
    pairs = [(short.one, first), (real, hooked.run(real))] * (_TRIES // 2)
    return all(agree_closely(expected, hooked.run(batch)) for batch, expected in pairs)


def _random_state(device: torch.device) -> bytes:
    own = torch.get_rng_state() if device.type == "cpu" else torch.get_device_module(device).get_rng_state(device)
    return pickle.dumps((own.numpy(), torch.get_rng_state().numpy(), random.getstate(), np.random.get_state()))
