"""Ways of saving work. Each is kept only if it gives the plain model's answers on the short inputs."""

from dataclasses import replace

import torch

from auditor._core.hooks import Hooks
from auditor._hooks import fast_linear
from auditor._hooks.hooked_module import HookedModule
from auditor._hooks.mode import ALL_KINDS, Narrowing
from auditor._hooks.trace import linears_after, plan_replay, trace
from auditor._models.discovery.self_checks import holds, tilted
from auditor._models.discovery.short_inputs import ROWS, ShortInputs, agree_closely


def with_speedups(hooked: HookedModule, short: ShortInputs, read_out: str) -> HookedModule:
    if hooked.max_rows is not None:
        return hooked
    rows = torch.arange(ROWS, device=short.device)
    last_site = range(len(hooked.sites))[-1:]
    hooks = Hooks(attention=lambda _, weights, __: tilted(weights, rows), sites=last_site)
    distinct, copies = short.batch(short.shorter), short.batch(short.shorter[:1] * ROWS)
    plain, edited = hooked.run(distinct), hooked.run(copies, hooks)

    def same_answers(faster: HookedModule) -> bool:
        prefix = faster.record(short.batch(short.shorter[:1]))
        # In this order, a module that keeps results on itself holds another input's when it is resumed.
        return agree_closely(plain, faster.run(distinct)) and agree_closely(
            edited, faster.run(copies, replace(hooks, prefix=prefix))
        )

    def kept(faster: HookedModule) -> HookedModule:
        return faster if holds(lambda: same_answers(faster)) else hooked

    if short.device.type == "cpu" and fast_linear.is_faster_here():
        hooked = kept(replace(hooked, fast_linear=fast_linear.FastLinear()))
    if not hooked.sites or hooked.sites[-1].is_nested:
        return hooked
    site = hooked.sites[-1]
    kinds = {*ALL_KINDS, site.call.kind}
    two, three = (trace(hooked, short.batch(all_inputs), kinds) for all_inputs in (short.longer[:2], short.longer))
    if not site.pooled and read_out in ("first", "last"):
        row = 0 if read_out == "first" else -1
        hooked = kept(replace(hooked, narrowing=Narrowing(site.call, row, linears_after(three, site.call))))
    plan = plan_replay(two, three, site.call)
    return kept(replace(hooked, replay=plan)) if plan else hooked


def speedups_of(hooked: HookedModule, pads: bool) -> tuple[str, ...]:
    """For the report. A speed-up that fails its self-check is dropped, and this is where that shows."""
    in_use = {
        "batches": hooked.max_rows != 1,
        "padded-batches": pads,
        "packed-weights": hooked.fast_linear,
        "narrowed-last-layer": hooked.narrowing,
        "replay": hooked.replay,
    }
    return tuple(name for name, used in in_use.items() if used)
