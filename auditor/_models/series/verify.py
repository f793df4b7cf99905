"""Turns a user's time series module into a verified `Model`, and leaves the module as it was found."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from auditor._core.example import Example
from auditor._core.hooks import Site
from auditor._core.model import Model, Provenance, Traits
from auditor._core.precision import with_gradients
from auditor._hooks.hooked_module import first_tensor
from auditor._hooks.mode import Call, Handler
from auditor._models.discovery.weights_in_use import tensors_sha256
from auditor._models.inputs.cells import CELLS, Cells
from auditor._models.meaning import Meaning, Stated, meaning_of
from auditor._models.series.heatmap import choose_heatmap
from auditor._models.series.model import OwnSeriesModel
from auditor._models.series.running import Batch, Calling, Runner, alike
from auditor._models.torch_model import frozen, on_device
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed

_STEPS_IN_A_PASS = 8192
_TRIAL_STEPS = (13, 11, 19, 17)  # unlike the usual sizes of layers
_FAR = 3  # standard deviations
_NO_GRADIENTS = Cause("no-gradients", "no finite gradient reaches the series")


@dataclass(frozen=True)
class Asked:
    stated: Stated
    attention: str | int | None
    heatmap: str | None
    zero_is_a_guess: bool  # the user has not said what stands for a missing value
    borrowed: bool


def verify(
    module: nn.Module,
    calling: Calling,
    cells: Cells,
    fill: np.ndarray,
    asked: Asked,
    provenance: Provenance,
    examples: Sequence[Example],
    device: torch.device,
) -> Model:
    module = on_device(module, device, provenance, asked.borrowed)
    provenance.facts["weights_sha256" if provenance.facts["sha256"] else "sha256"] = tensors_sha256(
        module.state_dict().items()
    )
    values = np.ma.masked_invalid(np.concatenate([each.inputs[CELLS] for each in examples]).reshape(-1, len(fill)))
    if asked.zero_is_a_guess:
        _refuse_a_far_zero(values, cells)
    if calling.unused_mask:
        provenance.notes.append(f"The model got no `{calling.unused_mask}`. If it is served one, pass it in `call=`.")
    dtype = torch.float64 if any(each.dtype == torch.float64 for each in module.parameters()) else torch.float32
    centre, spread = values.mean(0).filled(0), np.where(values.std(0).filled(0) > 0, values.std(0).filled(0), 1)
    absent, origin = (
        torch.tensor(each, dtype=dtype, device=device) for each in (fill, np.where(np.isnan(fill), centre, fill))
    )
    with frozen(module):
        runner, usable = _working(Runner(module, calling, absent, origin), examples)
        reals = [runner.batch([example.inputs]) for example in usable]
        dense = _dense_batches(runner, reals[0], cells.padded, centre, spread)
        _require_one_answer(runner, reals[0], dense)
        max_rows = _most_rows(runner, dense[0], provenance)
        dense = [each.picked([0]) if max_rows else each for each in dense]
        runner, meaning = _meaning(runner, reals, dense[0], asked.stated, provenance)
        heatmap = choose_heatmap(runner, meaning, dense, reals, asked.attention, asked.heatmap, provenance)
        no_gradients = None if _has_gradients(runner, reals[0]) else _NO_GRADIENTS
        known = usable[0].inputs, runner.run(reals[0])
    weights = heatmap.weights
    traits = Traits(
        meaning.task,
        cells,
        (Site(weights.call.kind, pooled=True, heads=weights.heads, gates=weights.gates),) if weights else (),
        heatmap.no_attention,
        heatmap.no_attention or heatmap.no_editing,
        no_gradients,
        additive=heatmap.additive,
        max_rows=max_rows,
        batch_tokens=_STEPS_IN_A_PASS * len(fill),
        light_positions=True,
    )
    return OwnSeriesModel(traits, runner, meaning, weights, known)


def _refuse_a_far_zero(values: np.ma.MaskedArray, cells: Cells) -> None:
    """Any model reacts to a value that no record has, whichever cells it reads."""
    is_far = (abs(values.mean(0)) > _FAR * values.std(0)) & (values.std(0) > 0) & (values.count(0) >= 20)
    if (far := np.flatnonzero(is_far.filled(False))).size:
        name = cells.names[cells.order[far[0]]]
        raise AuditError(
            f"A missing or hidden value would be 0, which is far from the values of '{name}'. "
            "Give auditor.wrap_series the `mean=` and `std=` that the model's inputs were standardised with; "
            "or, if it takes raw values, what it gets for a missing one, as `missing=`."
        )


def _working(runner: Runner, examples: Sequence[Example]) -> tuple[Runner, list[Example]]:
    """With the examples that it runs on. A module that squeezes its tensors needs two rows."""

    def attempt(runner: Runner, example: Example) -> ModelFailed | None:
        try:
            output = runner.run(runner.batch([example.inputs]))
        except ModelFailed as failure:
            return failure
        return None if output.isfinite().all() else not_finite

    not_finite = ModelFailed("The model's output is not finite. Check its weights, and what it gets as `missing=`.")
    failures = [attempt(runner, example) for example in examples]
    if all(failures):
        first, runner = failures[0], replace(runner, fewest_rows=2)
        if all(failures := [attempt(runner, example) for example in examples]) and first:
            raise first
    return runner, [example for example, failure in zip(examples, failures, strict=True) if not failure]


def _dense_batches(runner: Runner, real: Batch, fixed: bool, centre: np.ndarray, spread: np.ndarray) -> list[Batch]:
    """Three made-up series with every cell observed, at two lengths if the model takes several."""
    rng, variables = np.random.default_rng(0), len(centre)

    def dense(steps: int) -> Batch:
        cells = centre + spread * rng.standard_normal((3, steps, variables))
        return runner.batch([{CELLS: each.ravel()} for each in cells])

    lengths = [] if fixed else [steps for steps in _TRIAL_STEPS if steps != variables][:2]
    batches = [batch for batch in map(dense, lengths) if _holds(lambda: runner.run(batch.picked([0])) is not None)]  # noqa: B023
    return batches or [dense(real.steps)]


def _require_one_answer(runner: Runner, real: Batch, dense: Sequence[Batch]) -> None:
    output = runner.run(real)
    if not all(alike(output, runner.run(real), 1e-6) for _ in range(3)):
        raise AuditError(
            "The model gives different outputs for the same series, so hiding a value cannot be told from chance. "
            "Turn off its dropout or sampling in eval mode, or let `call=` return its mean."
        )
    if any(runner.run(each.picked([0])).shape != output.shape for each in dense):
        raise AuditError(
            "The width of the model's output depends on the number of steps. Let `call=` in auditor.wrap_series return "
            "one row of logits for each series, such as the last step's; its `x` is [rows, steps, variables]."
        )


def _most_rows(runner: Runner, dense: Batch, provenance: Provenance) -> int | None:
    alone = torch.cat([runner.run(dense.picked([row])) for row in range(dense.rows)])
    if _holds(lambda: alike(alone, runner.run(dense), 1e-4)):
        return None
    provenance.warnings.append(
        "The model gives a series another output in a batch, so each was run alone. "
        "If it wants the steps on the first axis, turn `x` in `call=`."
    )
    return 1


def _meaning(
    runner: Runner, reals: Sequence[Batch], dense: Batch, stated: Stated, provenance: Provenance
) -> tuple[Runner, Meaning]:
    is_raw = stated.output == "logits" or stated.task == "score"
    if not is_raw and (call := _final_squashing(runner, dense)):
        runner = replace(runner, logits_at=call)
        provenance.notes.append(f"The output is a {call.kind}; the logits were read from its input.")
        several = "sigmoid" in call.kind and runner.run(dense).shape[1] > 1
        stated = replace(stated, output="logits", task=stated.task or ("multi-label" if several else None))
    # Far from the data, logits leave [0, 1] and probabilities do not.
    far = [dense.of(dense.values * scale) for scale in (-30, 30)]
    outputs = torch.cat([runner.run(batch) for batch in (*reals, *far)]).cpu().double()
    return runner, meaning_of(outputs[outputs.isfinite().all(1)].numpy(), stated)


def _final_squashing(runner: Runner, batch: Batch) -> Call | None:
    """The softmax or sigmoid whose result is returned. Its input does not saturate, as the result does."""
    made: dict[Call, Tensor] = {}

    def recorder(call: Call) -> Handler:
        def record(result: Tensor, source: Any) -> Tensor:
            if source is not None:
                made[call] = result.clone().flatten()
            return result

        return record

    returned = first_tensor(runner.result(batch, ("softmax", "log-softmax", "sigmoid"), recorder)).flatten()
    for call, result in reversed(made.items()):
        if torch.equal(result, returned) or (call.kind == "softmax" and torch.equal(result[1::2], returned)):
            return call
    return None


def _has_gradients(runner: Runner, batch: Batch) -> bool:
    with with_gradients(), suppress(ModelFailed, RuntimeError):
        values = batch.values.clone().requires_grad_()
        return bool(torch.autograd.grad(runner.run(batch.of(values)).sum(), values)[0].isfinite().all())
    return False


def _holds(test: Callable[[], bool]) -> bool:
    with suppress(ModelFailed):
        return test()
    return False
