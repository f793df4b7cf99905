"""Finds the weights that a module gives its steps, and which step each of them stands for."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from auditor._core.precision import with_gradients
from auditor._hooks.mode import OTHER, Call, Handler
from auditor._models.series.running import Batch, Runner, alike
from auditor._util.causes import Cause
from auditor._util.errors import AuditError
from auditor._util.failures import ModelFailed

Edit = Callable[[Tensor], Tensor]  # of `[rows, heads, steps]`
_NORMALISING = ("softmax", "division", "fused attention")
_KINDS = (*_NORMALISING, "sigmoid", "log-softmax", "exp", "division in place", OTHER)
_PAIRS = 3  # of steps that mirror each other
CLEAR_LEAD = 0.2

NO_WEIGHTS = Cause("no-attention", "the model gives no single weight to each step")
_UNTRACED = Cause("untraced", "the weights that the model returns come from no torch call that can be read", "auditor")
_ANOTHER_WAY = Cause("another-way", "the model uses its scores by another way than through these weights", "auditor")


@dataclass(frozen=True)
class StepWeights:
    call: Call
    heads: int
    gates: bool
    layout: tuple[int, ...] = (0, 1, 2)  # the order of rows, heads and steps in the model's own tensor
    backwards: bool = False  # it holds the latest step first

    def handler(self, runner: Runner, batch: Batch, edit: Edit) -> dict[Call, Handler]:
        def handle(result: Tensor, _: Any) -> Tensor:
            weights = self.standard(result, runner.filled_rows(batch), batch.steps)
            if (edited := edit(own := weights[: batch.rows])) is own:
                return result
            edited = edited.to(result).expand_as(weights)
            return (edited.flip(-1) if self.backwards else edited).permute(self.layout).contiguous().view_as(result)

        return {self.call: handle}

    def standard(self, tensor: Tensor, rows: int, steps: int) -> Tensor:
        """As `[rows, heads, steps]`, earliest step first."""
        sizes = (rows, self.heads, steps)
        if tensor.numel() != rows * self.heads * steps:
            raise ModelFailed("The model's attention does not weigh the steps of every series in one way.")
        weights = tensor.reshape([sizes[axis] for axis in self.layout]).permute([*map(self.layout.index, range(3))])
        return weights.flip(-1) if self.backwards else weights

    def read(self, runner: Runner, batch: Batch) -> Tensor:
        found: list[Tensor] = []

        def keep(weights: Tensor) -> Tensor:
            found.append(weights.clone())
            return weights

        runner.run(batch, self.handler(runner, batch, keep))
        return found[0]

    def output_with(self, runner: Runner, batch: Batch, weights: Tensor) -> Tensor:
        return runner.run(batch, self.handler(runner, batch, lambda own: weights.expand_as(own)))


@dataclass(frozen=True)
class Found:
    weights: StepWeights
    reaches_output: bool
    no_editing: Cause | None
    choices: int


@dataclass(frozen=True)
class Trace:
    made: dict[Call, Tensor]
    shown: list[Tensor]  # what it returns, or else what the submodule that the user named does

    @classmethod
    def of(cls, runner: Runner, batch: Batch, submodule: str | None = None) -> "Trace":
        made: dict[Call, Tensor] = {}
        returned: list[Any] = []

        def recorder(call: Call) -> Handler:
            def record(result: Tensor, _: Any) -> Tensor:
                if result.is_floating_point():
                    made[call] = result.clone()
                return result

            return record

        part = runner.module.get_submodule(submodule or "")
        hook = part.register_forward_hook(lambda _, __, output: returned.append(output))
        try:
            result = runner.result(batch, _KINDS, recorder)
        finally:
            hook.remove()
        leaves = pytree.tree_leaves(returned if submodule else [result, *returned])
        return cls(made, [leaf for leaf in leaves if isinstance(leaf, Tensor) and leaf.is_floating_point()])


def find_step_weights(runner: Runner, batches: Sequence[Batch], choice: str | int | None) -> Found | Cause:
    """Each batch is dense, and has its own number of steps. Weights that the model shows come before any others."""
    batch, submodule = batches[0], choice if isinstance(choice, str) else None
    trace, *others = (Trace.of(runner, each, submodule) for each in batches)
    shown = [tensor for tensor in trace.shown if any(_readings(runner, batch, tensor, gates=True))]

    def is_shown(tensor: Tensor) -> bool:
        return any(_same_numbers(tensor, each) for each in shown)

    def has_shown_mean(weights: StepWeights) -> bool:
        return is_shown(weights.standard(trace.made[weights.call], runner.filled_rows(batch), batch.steps).mean(1))

    candidates = []
    for call, tensor in trace.made.items():
        if call != runner.logits_at and (is_shown(tensor) or call.kind in _NORMALISING):
            for reading in _readings(runner, batch, tensor, gates=is_shown(tensor)):
                weights = StepWeights(call, *reading)
                if _holds_on(runner, weights, batches, [trace, *others]):
                    candidates.append(weights)
                    break
    if (shown or submodule) and not isinstance(choice, int):
        candidates = [each for each in candidates if is_shown(trace.made[each.call]) or has_shown_mean(each)]
    groups = _grouped(candidates, trace)
    # Per-step predictions lie between 0 and 1 too, so a distribution comes first.
    groups = [group for group in groups if not group[0].gates] or groups
    if isinstance(choice, int) and not 1 <= choice <= len(groups):
        raise AuditError(f"The model has {len(groups)} weightings of its steps. Leave `attention={choice}` out.")
    if submodule and not groups:
        raise AuditError(f"'{submodule}' returns no weight for each step. Name another in `attention=`, or none.")
    if not groups:
        return _UNTRACED if any(_readings(runner, batch, each, gates=False) for each in shown) else NO_WEIGHTS
    found = [_of_equal_ones(runner, batch, group) for group in groups]
    chosen = found[choice - 1] if isinstance(choice, int) else ([each for each in found if each[1]] or found)[-1]
    weights, reaches = chosen
    bypassed = not reaches and _scores_reach_output(runner, batch, weights)
    weights = replace(weights, backwards=is_backwards(runner, batch, weights))
    return Found(weights, reaches, _ANOTHER_WAY if bypassed else None, len(groups))


def _readings(runner: Runner, batch: Batch, tensor: Tensor, gates: bool) -> list[tuple[int, bool, tuple[int, ...]]]:
    """The heads, whether they are gates, and the layout, for each way in which it is a weighting of the steps."""
    rows, (steps, variables) = runner.filled_rows(batch), batch.values.shape[1:]
    heads, rest = divmod(tensor.numel(), rows * steps)
    # With as many heads as steps or variables, it is a self-attention or a weight for each cell.
    if (
        rest
        or not heads
        or (heads > 1 and heads in (steps, variables))
        or not ((tensor >= 0) & (tensor <= 1.001)).all()
    ):
        return []
    found = []
    for layout in permutations(range(3)):
        sizes = [size for axis in layout if (size := (rows, heads, steps)[axis]) > 1]
        own = [size for size in tensor.shape if size > 1]
        if own == sizes or (len(own) < len(sizes) and layout == (0, 1, 2) and own[-1] % steps == 0):
            sums = tensor.reshape([(rows, heads, steps)[axis] for axis in layout]).sum(layout.index(2))
            if (is_distribution := alike(sums, torch.ones_like(sums), 1e-3)) or (gates and heads == 1):
                found.append((heads, not is_distribution, layout))
    return found


def _holds_on(runner: Runner, weights: StepWeights, batches: Sequence[Batch], traces: Sequence[Trace]) -> bool:
    """An axis may have the steps' length by chance, so it must have it at every length."""
    return all(
        weights.call in trace.made
        and (weights.heads, weights.gates, weights.layout)
        in _readings(runner, batch, trace.made[weights.call], weights.gates)
        for batch, trace in zip(batches, traces, strict=True)
    )


def _same_numbers(one: Tensor, other: Tensor) -> bool:
    """In any order, since weights are turned and reversed on their way out."""
    return one.numel() == other.numel() and alike(one.flatten().sort().values, other.flatten().sort().values, 1e-6)


def _grouped(candidates: Sequence[StepWeights], trace: Trace) -> list[list[StepWeights]]:
    groups: list[list[StepWeights]] = []
    for each in candidates:
        own = next((group for group in groups if _same_numbers(trace.made[group[0].call], trace.made[each.call])), None)
        groups += [[each]] if own is None else []
        if own is not None:
            own.append(each)
    return groups


def _of_equal_ones(runner: Runner, batch: Batch, group: Sequence[StepWeights]) -> tuple[StepWeights, bool]:
    """The last to normalise them, or else the first to make them; and whether replacing them changes the output."""
    ranked = [*(each for each in group[::-1] if each.call.kind in _NORMALISING), *group]
    whole = runner.run(batch)
    for weights in ranked:
        ends = (weights.output_with(runner, batch, _only(step, batch)) for step in (0, batch.steps - 1))
        if not all(torch.equal(output, whole) or alike(output, whole, 1e-7) for output in ends):
            return weights, True
    return ranked[0], False


def _only(step: int, batch: Batch) -> Tensor:
    return (torch.arange(batch.steps) == step).to(batch.values)


def _scores_reach_output(runner: Runner, batch: Batch, weights: StepWeights) -> bool:
    """A model may pool with `exp(scores)` and only show their softmax, or show a summary of weights that it uses."""
    own: list[Tensor] = []
    sources: list[Tensor] = []

    def keep_own(result: Tensor, source: Any) -> Tensor:
        own.append(result)
        sources.extend(leaf for leaf in pytree.tree_leaves(source) if isinstance(leaf, Tensor))
        return result

    def keep(result: Tensor, _: Any) -> Tensor:
        sources.append(result)
        return result

    def depends(made: Tensor, on: Tensor) -> bool:
        if not (made.requires_grad and on.requires_grad):
            return False
        return bool(torch.autograd.grad(made.square().sum(), on, retain_graph=True, materialize_grads=True)[0].any())

    earlier = () if weights.call.kind in (*_NORMALISING, "sigmoid") else ("softmax", "fused attention")
    with with_gradients():
        watched = batch.of(batch.values.clone().requires_grad_())
        output = runner.run(watched, {weights.call: keep_own}, earlier, lambda c: keep if c.kind in earlier else None)
        return any(depends(own[0], each) and depends(output, each) for each in sources)


def is_backwards(runner: Runner, batch: Batch, weights: StepWeights) -> bool:
    """A weight stands for the step whose values it carries, unless its own score is of the step at its own place."""
    carried, scored = _leads(runner, batch.picked([0]), replace(weights, backwards=False))
    return min(carried, scored) < -CLEAR_LEAD and max(carried, scored) < CLEAR_LEAD


def _leads(runner: Runner, batch: Batch, weights: StepWeights) -> tuple[float, float]:
    """From 1 to -1: whether a step acts more through the weight at its own place, or at the place that mirrors it."""

    def scores(of: Batch) -> Tensor:
        found: list[Tensor] = []

        def keep(result: Tensor, source: Any) -> Tensor:
            is_scores = isinstance(source, Tensor) and source.shape == result.shape
            found.append(weights.standard((source if is_scores else result).clone(), runner.filled_rows(of), of.steps))
            return result

        runner.run(of, {weights.call: keep})
        return found[0][0]

    carried, scored, before = [], [], scores(batch)
    for step, mirror in _mirrored_steps(batch):
        moved = batch.values.clone()
        moved[:, step] = -moved[:, step]
        places = [_only(step, batch), _only(mirror, batch)]
        with suppress(ModelFailed):
            changes = [
                weights.output_with(runner, batch.of(moved), only) - weights.output_with(runner, batch, only)
                for only in places
            ]
            carried.append(_lead(*changes))
        changed = scores(batch.of(moved)) - before
        scored.append(_lead(changed[:, step], changed[:, mirror]))
    return sum(carried) / max(1, len(carried)), sum(scored) / max(1, len(scored))


def _mirrored_steps(batch: Batch) -> Iterator[tuple[int, int]]:
    observed = batch.observed[0].any(-1).tolist()
    steps = [step for step in range(batch.steps) if observed[step] and 2 * step + 1 != batch.steps]
    for step in dict.fromkeys([*steps[:_PAIRS], *steps[-_PAIRS:]]):
        yield step, batch.steps - 1 - step


def _lead(own: Tensor, mirrored: Tensor) -> float:
    first, second = (float(change.nan_to_num(0, 0, 0).abs().sum()) for change in (own, mirrored))
    return (first - second) / (first + second + 1e-5)
