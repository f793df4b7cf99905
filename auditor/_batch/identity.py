"""Loads a model as an audit would, and notes what it is and what it does."""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from functools import partial

import numpy as np

from auditor._batch.job import Identity
from auditor._core.example import ModelInputs
from auditor._engine.plan import choose_methods
from auditor._engine.preparing import prepared
from auditor._engine.request import Request
from auditor._methods import METHODS
from auditor._models.discovery.weights_in_use import tensors_sha256
from auditor._util.failures import isolating

_STORED_EXAMPLES, _STORED_NUMBERS = 256, 50_000
_EXPLAINED_EXAMPLES = 2
_OF_THE_FILES = ("sha256", "hub_revision")  # the same weights can be saved as other bytes
_TOLERANCE = 1e-5  # of an example's largest output: room for another order of adding floats


def identity_of(checkpoint: str, data: str, request: Request) -> Identity:
    settings = request.settings
    with prepared(checkpoint, data, request) as ready:
        sample, probe, traits, provenance = ready.sample, ready.probe, ready.probe.traits, ready.provenance
        if baseline := ready.sources.baseline:
            sample.put_first(baseline.shared)
        size = sample.most if settings.examples == "all" else settings.examples
        if not isinstance(size, int) or (settings.time_limit and size > _STORED_EXAMPLES):
            size = _STORED_EXAMPLES  # the audit chooses its own size
        examples = sample.draw_to(size, probe)[:_STORED_EXAMPLES]
        outputs = [probe.each_sample(example).numpy() for example in examples]
        outputs = outputs[: max(1, _STORED_NUMBERS // outputs[0].size)] if outputs else []
        weights = provenance.facts.get("weights_sha256")
        if not weights and (state := probe.module.state_dict()):
            weights = tensors_sha256(state.items())
        # A plug-in may read files of its own, which no hash of its code would show.
        methods = choose_methods(request, traits, ready.sources.heatmaps)
        own = [method for method in methods if method.name.partition(":")[0] not in (each.name for each in METHODS)]
        own = [method for method in own if not method.info.supplied]
        heatmaps = [
            scores
            for method in own
            if not method.unmet(traits)
            for scores in isolating(examples[:_EXPLAINED_EXAMPLES], partial(method.attribute, probe))
            if isinstance(scores, np.ndarray)
        ]
    first = (examples or sample.typical)[0]
    hidden = [traits.kind.baseline(first), traits.kind.hidden(first, np.zeros(len(first.units), bool), traits.hide)]
    encoded = hashlib.sha256(ascii((sample.limit, [_hashed(inputs) for inputs in hidden])).encode())
    for example in (*sample.drawn, *sample.waiting):
        encoded.update(
            ascii((example.record.row, _hashed(example.inputs), example.units, example.unit_of.tolist())).encode()
        )
    task, kind = traits.task, traits.kind
    facts = {"task": task.name, "labels": task.labels, "tokenizer_sha256": kind.sha256, **provenance.facts}
    found = (traits.hide, traits.sites, traits.no_editing, traits.no_gradients, provenance.notes, provenance.warnings)
    return {
        "model": json.loads(json.dumps(facts)),  # as in run.json
        "weights": weights or facts.get("sha256"),  # a function shows none
        "inputs": encoded.hexdigest(),
        "targets": hashlib.sha256(
            ascii([(each.target.index, each.target.reads) for each in examples]).encode()
        ).hexdigest(),
        "outputs": [_packed(numbers) for numbers in outputs],
        "heatmaps": [_packed(np.nan_to_num(scores)) for scores in heatmaps],
        "inside": hashlib.sha256(ascii(found).encode()).hexdigest(),
    }


def model_changes(before: Identity, now: Identity) -> list[str]:
    first, second = before["model"], now["model"]
    facts = [name for name in first | second if first.get(name) != second.get(name)]
    same = {
        f"loaded model ({', '.join(facts)})": not facts,
        "encoded inputs": before["inputs"] == now["inputs"],
        "model's outputs": before["targets"] == now["targets"] and _all_close(before["outputs"], now["outputs"]),
        "plug-ins' scores": _all_close(before["heatmaps"], now["heatmaps"]),
        "model's attention and embeddings": before["inside"] == now["inside"],
    }
    return [part for part, holds in same.items() if not holds]


def is_same_model(one: Identity, other: Identity) -> bool:
    """The same weights, which read the examples alike and give the same outputs. Notes on the files may differ."""

    def alike(identity: Identity) -> Identity:
        facts = {name: value for name, value in identity["model"].items() if name not in _OF_THE_FILES}
        return identity | {"model": facts, "inside": None}

    has_same_weights = one.get("weights") and one["weights"] == other.get("weights")
    return bool(has_same_weights) and not model_changes(alike(one), alike(other))


def _hashed(inputs: ModelInputs) -> dict[str, bytes]:
    return {name: hashlib.sha256(values.tobytes()).digest() for name, values in inputs.items()}


def _packed(numbers: np.ndarray) -> str:
    return b64encode(numbers.astype("<f4").tobytes()).decode()


def _all_close(before: Sequence[str], now: Sequence[str]) -> bool:
    def close(*pair: str) -> bool:
        first, second = (np.frombuffer(b64decode(stored), "<f4") for stored in pair)
        return first.shape == second.shape and bool(np.abs(first - second).max() <= _TOLERANCE * np.abs(first).max())

    return len(before) == len(now) and all(map(close, before, now))
