"""`auditor.AuditCallback`: the quickest gate on each checkpoint that a Hugging Face Trainer saves."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import TrainerCallback

from auditor._config.policy_file import PolicyFile
from auditor._config.settings import Settings
from auditor._data import Data, Fields
from auditor._data.kinds import table_in
from auditor._engine.audit import audit
from auditor._engine.request import Request
from auditor._render.plain_text import inert
from auditor._report.report import Report, check_destination
from auditor._util.errors import AuditError
from auditor._util.paths import path_of

_BAD_INPUT = 2  # as `auditor check` exits


class AuditCallback(TrainerCallback):
    """Audits each checkpoint as it was saved, so the model in training is never touched.

    data: a file's path, or records such as `{"text": ..., "label": ...}`.
    trainer: if given, the measures go through `trainer.log`, and so reach TensorBoard and the like.
        They are in `trainer.state.log_history` either way.
    out: a folder for the reports, as `checkpoint-500` and so on. By default nothing is written.
    options: those of `auditor.audit`, such as `require="shap"`, `policy="gate.toml"` or `examples=64`.

    Raises `AuditError` on bad options or data. A checkpoint that cannot be audited does not stop the training.
    """

    def __init__(
        self, data: Data, *, trainer: Any = None, out: str | os.PathLike[str] | None = None, **options: Any
    ) -> None:
        self._data = list(data) if isinstance(data, Iterator) else data  # it is read at every save
        self._trainer, self._out = trainer, None if out is None else path_of(out)
        settings = Settings.of(options)
        required = Request.of(settings, PolicyFile.for_audit(settings)).policy.require
        table_in(self._data, Fields(settings.text_field, settings.pair_field, settings.label_field))
        self._options: dict[str, Any] = {"methods": required, "checks": ("erasure", "permutation")} | options
        if self._out:
            check_destination(self._out / "checkpoint-1")
        self.reports: dict[int, Report] = {}  # by step

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if args.save_strategy == "no":
            raise AuditError("AuditCallback audits saved checkpoints, and save_strategy is 'no'. Set it to 'epoch'.")
        if self._out and self._out.resolve() == Path(args.output_dir).resolve():
            raise AuditError("The reports would take the checkpoints' names. Give AuditCallback another `out`.")

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not state.is_world_process_zero:
            return
        name = f"checkpoint-{state.global_step}"
        options: dict[str, Any] = {"device": str(args.device), "out": self._out and self._out / name} | self._options
        try:
            with _random_state_kept(args.device):
                report = self.reports[state.global_step] = audit(Path(args.output_dir, name), self._data, **options)
            logs, said = _measures(report), _in_words(report)
        except AuditError as error:
            logs, said = {"audit/exit_code": _BAD_INPUT}, f"no verdict. {error}"
        print(inert(f"Audit of {name}: {said}"), file=sys.stderr)
        if self._trainer:
            self._trainer.log(logs)
        else:
            state.log_history.append(logs | {"epoch": state.epoch, "step": state.global_step})


def _measures(report: Report) -> dict[str, float]:
    required = {f"audit/{each.method}/{each.measure}": each.value for each in report.judged.required}
    return {"audit/exit_code": report.exit_code} | {name: v for name, v in required.items() if v is not None}


def _in_words(report: Report) -> str:
    required = report.judged.required
    figures = ", ".join(f"{each.measure} {each.value:.2f}" for each in required if each.value is not None)
    reasons = dict.fromkeys(each.reason for each in required if each.reason and each.verdict == report.verdict)
    heading = f"{report.verdict} for {', '.join(report.info.policy.require)} on {report.info.sample.audited} examples"
    return "; ".join(filter(None, (heading, figures, *reasons)))


@contextmanager
def _random_state_kept(device: torch.device) -> Iterator[None]:
    """Building a model draws its first weights, and a loader may set seeds."""
    of_python, of_numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)
