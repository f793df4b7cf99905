"""Ways of saving work. Each is kept only if it gives the plain model's answers on trial inputs."""

from dataclasses import replace

import torch

from auditor._adapters.self_checks import holds, tilted
from auditor._adapters.trials import ROWS, Trials, agree_closely
from auditor._model import Edit
from auditor._tapping import fast_linear
from auditor._tapping.tap import Narrowing
from auditor._tapping.trace import linears_after, plan_replay, trace
from auditor._tapping.wiring import Wiring


def with_shortcuts(wiring: Wiring, trials: Trials, read_out: str) -> Wiring:
    if wiring.max_rows is not None:
        return wiring
    rows = torch.arange(ROWS, device=trials.device)
    last_site = range(len(wiring.sites))[-1:]
    edit = Edit(attention=lambda _, weights, __: tilted(weights, rows), sites=last_site)
    distinct, copies = trials.batch(trials.shorter), trials.batch(trials.shorter[:1] * ROWS)
    plain, edited = wiring.run(distinct), wiring.run(copies, edit)

    def same_answers(faster: Wiring) -> bool:
        prefix = faster.record(trials.batch(trials.shorter[:1]))
        # In this order, a module that keeps results on itself holds another input's when it is resumed.
        return agree_closely(plain, faster.run(distinct)) and agree_closely(
            edited, faster.run(copies, replace(edit, prefix=prefix))
        )

    def kept(faster: Wiring) -> Wiring:
        return faster if holds(lambda: same_answers(faster)) else wiring

    if trials.device.type == "cpu" and fast_linear.is_faster_here():
        wiring = kept(replace(wiring, fast_linear=fast_linear.FastLinear()))
    if not wiring.sites:
        return wiring
    site = wiring.sites[-1]
    two, three = (trace(wiring, trials.batch(feeds)) for feeds in (trials.longer[:2], trials.longer))
    if not site.pooled and read_out in ("first", "last"):
        row = 0 if read_out == "first" else -1
        wiring = kept(replace(wiring, narrowing=Narrowing(site.call, row, linears_after(three, site.call))))
    plan = plan_replay(two, three, site.call)
    return kept(replace(wiring, replay=plan)) if plan else wiring
