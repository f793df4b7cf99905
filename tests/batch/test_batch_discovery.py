from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor import AuditError
from auditor._batch.discovery import find_checkpoints, natural_order
from auditor._batch.folder import folder_names

STATE = ["optimizer.pt", "scheduler.pt", "rng_state.pth", "rng_state_1.pth", "scaler.pt", "training_args.bin"]
MODEL = ["config.json", "model.safetensors", "tokenizer.json"]
STEPS = ["run/checkpoint-500", "run/checkpoint-1000", "run/checkpoint-1500"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(folder, names):
    for name in names:
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text('{"model_type": "bert"}')


def found(*arguments, out="audit", **options):
    return find_checkpoints(arguments, Path(out), **options).checkpoints


def trainer_folder(final):
    for step in STEPS:
        make(step, [*MODEL, *STATE, "global_step1/mp_rank_00_model_states.pt"])
    make("run", ["training_args.bin", "README.md", "runs/today/events", "tmp-checkpoint-2000/model.safetensors"])
    make("run", MODEL if final else MODEL[::2])


@pytest.mark.parametrize("final", [False, True])
def test_a_trainer_folder_however_it_is_named(final):
    trainer_folder(final)
    expected = STEPS + ["run"] * final
    by_the_shell = sorted(map(str, Path("run").iterdir()))
    by_the_shell.remove("run/tmp-checkpoint-2000")
    for arguments in (["run"], ["run/"], ["."], by_the_shell, ["run/checkpoint-1000", "run"]):
        assert found(*arguments) == expected
    assert found("run/checkpoint-*") == STEPS
    assert found("run/checkpoint-500/*") == STEPS[:1]
    assert found("run", has_loader=True) == expected
    assert folder_names(expected, {}) == [Path(step).name for step in STEPS] + ["final"] * final


def test_a_half_saved_checkpoint_is_not_passed_over():
    trainer_folder(final=False)
    make("run/checkpoint-2000", ["optimizer.pt"])
    assert found("run") == [*STEPS, "run/checkpoint-2000"]


def test_a_hugging_face_folder_is_one_checkpoint():
    make("sharded", ["config.json", "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"])
    make("both", [*MODEL, "pytorch_model.bin", "onnx/model.bin"])
    make("lora", ["adapter_config.json", "adapter_model.safetensors"])
    assert found(".") == found("*/*.safetensors") == ["both", "lora", "sharded"]


def test_files_beside_a_config_are_each_a_checkpoint():
    make("run", ["config.json", "epoch-10.pt", "epoch-2.pt", "optimizer.pt", "log.txt", ".hidden.pt"])
    make("run", ["env/pyvenv.cfg", "env/lib/easy-install.pth", "out/kept.pt"])
    Path("run/loop").symlink_to(".")
    assert found("run", out="run/out") == ["run/epoch-2.pt", "run/epoch-10.pt"]
    for argument in ("run/out", "run/out/kept.pt"):
        with pytest.raises(AuditError, match="a folder of its own"):
            found(argument, "run", out="run/out")
    Path("run/out/kept.pt").unlink()
    assert found("org/model", out=".") == ["org/model"]
    result = find_checkpoints(["run/[elo]*.*t", "run/out"], Path("run/out"))
    assert result.checkpoints == ["run/epoch-2.pt", "run/epoch-10.pt"]
    assert result.left_out == ["run/log.txt", "run/optimizer.pt", "run/out"]


def test_names_that_are_not_on_disk_are_kept():
    make(".", ["a[1].pt", "odd.weights"])
    assert found("org/model", "gone.pt", "a[1].pt", "odd.weights") == ["a[1].pt", "gone.pt", "odd.weights", "org/model"]


def test_a_loader_may_take_a_folder_or_any_file():
    make(".", ["own/weights.npz", "spec.json"])
    assert found("own", "*.json", has_loader=True) == ["own", "spec.json"]


@pytest.mark.parametrize(
    ("argument", "said"),
    [("*.ckpt", "Nothing matches"), ("empty", "no checkpoint"), ("gone.pt", "no model file"), ("", "empty")],
)
def test_finding_nothing_is_an_error(argument, said):
    make("empty", ["optimizer.pt"])
    with pytest.raises(AuditError, match=said):
        found(argument)


@given(st.lists(st.integers(0, 10**9), unique=True))
def test_steps_sort_by_their_value(steps):
    names = sorted((f"run/epoch={step // 7}-step={step}.ckpt" for step in steps), key=natural_order)
    assert [int(name[:-5].rpartition("=")[2]) for name in names] == sorted(steps)


PIECES = ["a", "A", "a.pt", "a.bin", "a--a", "a a", "a_a", "..", "final", "batch.json", "summary.parquet", "字" * 90]


@given(st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("/".join), min_size=1, unique=True))
def test_folders_never_collide_or_leave_the_batch(names):
    folders = folder_names(names, {})
    assert len({folder.casefold() for folder in [*folders, "batch.json", "summary.parquet"]}) == len(names) + 2
    assert all("/" not in folder and folder[0] != "." and len(folder.encode()) < 230 for folder in folders)
