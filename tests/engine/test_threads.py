"""One module, used by several threads at once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import tiny
import torch
from support import sample_records

import auditor

TABLES = ("summary", "measurements", "attributions", "curves")


def audit(model, seed):
    options = {"methods": "attention,gradient", "checks": "permutation,stability", "samples": 2}
    report = auditor.audit(model, sample_records(3), seed=seed, **options)
    return [getattr(report, table).to_pylist() for table in TABLES]


def test_two_audits_of_one_module_equal_serial_ones_and_leave_it_as_it_was():
    net = tiny.model().train()
    model = auditor.wrap(net, tiny.tokenizer())
    serial = [audit(model, seed) for seed in (0, 1)]
    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(audit, [model] * 2, (0, 1))) == serial
    assert all(part.training and "forward" not in vars(part) for part in net.modules())
    assert all(parameter.requires_grad for parameter in net.parameters())


def test_a_thread_that_serves_the_module_and_an_audit_do_not_disturb_each_other():
    net, done, ids = tiny.model(), threading.Event(), torch.tensor([[0, 9, 12, 2]])

    def attention_audit():
        report = auditor.audit(
            auditor.wrap(net, tiny.tokenizer()), sample_records(8), methods="attention", checks="permutation"
        )
        return report.measurements.to_pylist(), report.run["used"]["speedups"]

    @torch.no_grad()
    def serve():
        answers = [net(ids).logits]
        while not done.is_set():
            answers.append(net(ids).logits)
        return answers

    alone, expected = attention_audit(), net(ids).logits
    with ThreadPoolExecutor(1) as threads:
        served = threads.submit(serve)
        try:
            beside = attention_audit()
        finally:
            done.set()
    assert beside == alone and {"batches", "narrowed-last-layer", "replay"} <= set(alone[1])
    assert all(torch.allclose(answer, expected, atol=1e-5) for answer in served.result())
