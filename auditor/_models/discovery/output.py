"""Decides what a module's output means: its task, its classes, and where its logits are."""

from dataclasses import dataclass

import torch
from torch import Tensor

from auditor._core.hooks import Hooks
from auditor._core.task import Task
from auditor._hooks.hooked_module import HookedModule, first_tensor
from auditor._hooks.mode import Call
from auditor._hooks.trace import Trace
from auditor._models.data_shape import LabelHint
from auditor._models.discovery.short_inputs import ShortInputs
from auditor._models.loaded import TextModule
from auditor._models.targets import TASKS
from auditor._util.errors import AuditError


@dataclass(frozen=True)
class Output:
    task: Task
    logits_at: Call | None
    takes_log: bool
    width: int


def choose_output(
    loaded: TextModule, hooked: HookedModule, short: ShortInputs, longer: Trace, shorter: Trace, hint: LabelHint | None
) -> Output:
    (rows, length), name = longer.ids.shape, loaded.task
    output = first_tensor(longer.result)
    per_position = output.numel() != first_tensor(shorter.result).numel()
    has_tags = bool(loaded.labels) and output.numel() == rows * length * len(loaded.labels or ())
    if short.is_fixed:
        per_position = TASKS[name].per_position if name else has_tags
    if per_position and name is None and has_tags:
        name = "tokens"
    if name is None and not per_position and output.numel() == rows and len(loaded.labels or ()) != 2:
        name = _of_one_output(hint, is_squashed=_final_squashing(longer, output) is not None)
    if per_position != TASKS[name or "classes"].per_position:
        raise AuditError(
            f"The model's output has the shape {list(output.shape)} for {rows} row of {length} tokens, which is not "
            f"that of the task '{name or 'classes'}'. Return logits from `call=`, or set --task and --labels."
        )

    is_raw = loaded.output == "logits" or TASKS[name or "classes"].is_score
    logits_at = None if is_raw else _final_squashing(longer, output)
    takes_log = False
    if logits_at:
        output = longer.events[logits_at].source
        loaded.provenance.notes.append(f"The output is a {logits_at.kind}; the logits were read from its input.")
    width = output.numel() // rows // (length if per_position else 1)
    if not logits_at and not is_raw:
        takes_log = loaded.output == "probabilities" or _looks_like_probabilities(hooked, short, width)
        if takes_log:
            loaded.provenance.notes.append("The output is probabilities, so logits were taken from them.")
    if name is None:
        one_in_all = "softmax" in logits_at.kind if logits_at else takes_log and abs(float(output.sum()) - rows) < 1e-3
        if hint == "lists" and width > 1 and one_in_all:
            raise AuditError(
                "The data has several labels for a record, and the model's probabilities sum to 1. "
                "Say how it is served: --task classes, or --task multi-label."
            )
        is_sigmoid = logits_at is not None and not one_in_all
        name = "multi-label" if width > 1 and (is_sigmoid or hint == "lists") else "classes"
    task = TASKS[name].of(width, loaded.labels, getattr(loaded.encoder, "context_segment", 0) or 0)
    return Output(task, logits_at, takes_log, width)


def _of_one_output(hint: LabelHint | None, is_squashed: bool) -> str | None:
    """One output stands for two classes, unless the labels are numbers on a scale."""
    if hint == "real" and not is_squashed:
        return "score"
    if hint in ("real", "graded"):
        raise AuditError(
            "The model has one output, and the labels take more than two values, so it may give a score or one of "
            "two classes. Say which: --task score, or --task classes."
        )
    return None


def _final_squashing(seen: Trace, output: Tensor) -> Call | None:
    """The softmax or sigmoid whose result is returned. Its input does not saturate, as the result does."""
    returned = output.flatten()
    for call, event in reversed(seen.events.items()):
        if call.kind in ("softmax", "log-softmax", "sigmoid", "log-sigmoid") and event.result.dtype == output.dtype:
            forms = [event.result, event.result.log()]
            if call.kind == "softmax" and event.result.shape[-1:] == (2,):
                forms.append(event.result[..., 1])
            if any(torch.equal(form.flatten(), returned) for form in forms):
                return call
    return None


def _looks_like_probabilities(hooked: HookedModule, short: ShortInputs, width: int) -> bool:
    batches = [short.batch([inputs]) for inputs in short.all_inputs]
    outputs = [hooked.run(batch) for batch in batches]
    if hooked.lookups:  # far from the data, logits leave [0, 1] and probabilities do not
        outputs += [
            hooked.run(batch, Hooks(lambda _, embedded, scale=scale: embedded * scale))  # type: ignore[misc]
            for batch in batches
            for scale in (-30, 30)
        ]
    values = torch.cat([output.reshape(-1, width) for output in outputs])
    if not ((values >= 0) & (values <= 1)).all() or (values == values[0]).all():
        return False
    if ((values == 0) | (values == 1)).all():  # hard votes
        return True
    # A class may have been set to 0 after the softmax.
    if width > 1 and (((values.sum(-1) - 1).abs() < 1e-4).all() or (values == 0).all(0).any()):
        return True
    raise AuditError(
        "Every output of the model lies between 0 and 1, so it may be a logit or a probability. "
        'Say which: pass output="logits" or output="probabilities" to auditor.wrap.'
    )
