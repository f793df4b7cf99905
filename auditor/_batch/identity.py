"""Loads a model as an audit would, and notes what it is and what it does."""

import hashlib
import json
from base64 import b64decode, b64encode
from itertools import islice

import numpy as np

from auditor._batch.job import Identity, Work
from auditor._core.devices import choose_device
from auditor._core.probe import Probe
from auditor._core.sample import Sample
from auditor._engine.sources import read_inputs
from auditor._models.discovery.verify import verified
from auditor._models.loading import data_shape, load_model

_TRIAL_EXAMPLES = 32  # as in an audit, so that the same facts are found
_STORED_EXAMPLES, _STORED_NUMBERS = 256, 50_000
_TOLERANCE = 1e-5  # of an example's largest output: room for another order of adding floats


def identity_of(checkpoint: str, data: str, work: Work) -> Identity:
    settings = work.settings
    inputs = read_inputs(data, settings, work.policy)
    loaded = load_model(checkpoint, settings, data_shape(inputs.dataset, inputs.first_page.records))
    sample = Sample(inputs.first_page, inputs.later_pages, loaded, settings.max_length)
    trials = list(islice(sample.waiting, _TRIAL_EXAMPLES))
    with verified(loaded, trials, settings.hide, choose_device(settings.device)) as model:
        if inputs.baseline:
            sample.put_first(inputs.baseline.keys)
        size = sample.most if settings.examples == "all" else settings.examples
        if not isinstance(size, int) or (settings.time_limit and size > _STORED_EXAMPLES):
            size = _STORED_EXAMPLES  # the audit chooses its own size
        outputs, numbers = [], 0
        for example in sample.draw_to(size, Probe(model, settings.seed, settings.batch_tokens))[:_STORED_EXAMPLES]:
            if numbers < _STORED_NUMBERS:
                output = model.forward([example.inputs], None).numpy().astype("<f4")
                outputs.append(b64encode(output.tobytes()).decode())
                numbers += output.size
        traits, encoder, provenance = model.traits, loaded.encoder, loaded.provenance
    encoded = hashlib.sha256(ascii((sample.limit, encoder.mask_id, encoder.pad_id)).encode())
    for example in (*sample.drawn, *sample.waiting):
        feed = {name: hashlib.sha256(values.tobytes()).digest() for name, values in example.inputs.items()}
        encoded.update(ascii((example.record.row, feed, example.units, example.unit_of.tolist())).encode())
    facts = {"task": traits.task, "labels": traits.labels, "tokenizer_sha256": encoder.sha256, **provenance.facts}
    found = (traits.hide, traits.sites, traits.no_editing, traits.no_gradients, provenance.notes, provenance.warnings)
    return {
        "model": json.loads(json.dumps(facts)),  # as in run.json
        "inputs": encoded.hexdigest(),
        "outputs": outputs,
        "wiring": hashlib.sha256(ascii(found).encode()).hexdigest(),
    }


def model_changes(before: Identity, now: Identity) -> list[str]:
    first, second = before["model"], now["model"]
    facts = [name for name in first | second if first.get(name) != second.get(name)]
    same = {
        f"loaded model ({', '.join(facts)})": not facts,
        "encoded inputs": before["inputs"] == now["inputs"],
        "model's outputs": len(before["outputs"]) == len(now["outputs"])
        and all(map(_close, before["outputs"], now["outputs"])),
        "model's wiring": before["wiring"] == now["wiring"],
    }
    return [part for part, holds in same.items() if not holds]


def _close(before: str, now: str) -> bool:
    first, second = (np.frombuffer(b64decode(stored), "<f4") for stored in (before, now))
    return first.shape == second.shape and bool(np.abs(first - second).max() <= _TOLERANCE * np.abs(first).max())
