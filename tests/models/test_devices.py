"""What happens away from the CPU."""

import pytest
import torch
import user_models as um
from support import sample_records

import auditor
from auditor._hooks.bounds import BoundsChecked

TEXTS = [{"text": record["text"]} for record in sample_records(4)]
needs_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize(
    "look_up",
    [
        lambda table, at: torch.nn.functional.embedding(at, table),
        lambda table, at: table.index_select(0, at),
        lambda table, at: table.gather(0, at[:, None]),
        lambda table, at: table[at],
    ],
)
def test_an_index_is_checked_before_a_kernel_sees_it(look_up):
    table = torch.zeros(3, 2, device="meta")  # whose own kernels check nothing
    with BoundsChecked():
        look_up(torch.zeros(3, 2), torch.tensor([2]))
        with pytest.raises(IndexError):
            look_up(table, torch.tensor([3]))


@needs_a_gpu
def test_a_model_that_is_tied_to_the_cpu_stays_there():
    model = auditor.wrap(um.Plain(), str.split, um.WORDS, call=lambda net, ids: net(ids) + torch.zeros(2))
    assert auditor.audit(model, TEXTS, methods="attention").run["used"]["device"] == "cpu"
    with pytest.raises(auditor.AuditError, match="--device cpu"):
        auditor.audit(model, TEXTS, device="cuda")
