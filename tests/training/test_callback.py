"""`auditor.AuditCallback` in a real Trainer."""

import random

import numpy as np
import pytest
import tiny
import torch
import transformers
from support import sample_records, summary_row

import auditor

RECORDS = sample_records(8)
GATE = {"methods": "attention", "checks": "erasure,permutation", "examples": 3}


def trainer_in(folder, tokenizer=True, **arguments):
    encoded = [
        dict(tiny.tokenizer()(each["text"], padding="max_length", truncation=True, max_length=12))
        | {"label": int(each["label"] == "positive")}
        for each in RECORDS
    ]
    arguments = {"save_steps": 1, "max_steps": 2, "per_device_train_batch_size": 4, "use_cpu": True} | arguments
    return transformers.Trainer(
        tiny.model(num_hidden_layers=1),
        transformers.TrainingArguments(str(folder), disable_tqdm=True, **arguments),
        train_dataset=encoded,
        processing_class=tiny.tokenizer() if tokenizer else None,
    )


def audits_in(logs):
    return [entry for entry in logs if "audit/exit_code" in entry]


def test_each_save_is_audited_and_the_training_goes_as_without(tmp_path):
    def after(trainer):
        trainer.train()
        draws = random.random(), np.random.rand(), torch.rand(()).item()
        return draws, trainer.model.training, torch.nn.utils.parameters_to_vector(trainer.model.parameters()).tolist()

    class Listener(transformers.TrainerCallback):
        def on_log(self, *_, logs, **__):
            heard.append(logs)

    heard, trainer = [], trainer_in(tmp_path / "run")
    trainer.add_callback(auditor.AuditCallback(iter(RECORDS), trainer=trainer, out=tmp_path / "audits", examples=3))
    trainer.add_callback(Listener())
    assert after(trainer) == after(trainer_in(tmp_path / "plain"))

    logged, alone = (
        audits_in(trainer.state.log_history),
        auditor.audit(tmp_path / "plain/checkpoint-2", RECORDS, **GATE),
    )
    assert [entry["step"] for entry in logged] == [1, 2] and len(audits_in(heard)) == 2
    assert logged[1]["audit/exit_code"] == alone.exit_code
    assert logged[1]["audit/attention/win_hiding"] == summary_row(alone, "attention", "win_hiding")["value"]
    assert auditor.Report.load(tmp_path / "audits" / "checkpoint-2").summary == alone.summary


def test_a_checkpoint_that_cannot_be_audited_does_not_stop_the_training(tmp_path, capsys):
    trainer = trainer_in(tmp_path, tokenizer=False)
    trainer.add_callback(auditor.AuditCallback(RECORDS))
    trainer.train()
    assert [entry["audit/exit_code"] for entry in audits_in(trainer.state.log_history)] == [2, 2]
    assert "tokenizer" in capsys.readouterr().err


def test_bad_input_is_refused_before_any_training(tmp_path):
    with pytest.raises(auditor.AuditError, match="absent"):
        auditor.AuditCallback(tmp_path / "absent.csv")
    with pytest.raises(auditor.AuditError, match="Did you mean 'shap'"):
        auditor.AuditCallback(RECORDS, require="shapp")
    for arguments, out, words in (({"save_strategy": "no"}, None, "save_strategy"), ({}, tmp_path, "another `out`")):
        trainer = trainer_in(tmp_path, **arguments)
        trainer.add_callback(auditor.AuditCallback(RECORDS, out=out))
        with pytest.raises(auditor.AuditError, match=words):
            trainer.train()
