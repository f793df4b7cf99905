"""Models that another library must load. Each is refused with the loader that audits it."""

from contextlib import suppress
from pathlib import Path

from auditor._util.errors import AuditError

_SETFIT = """import auditor
from setfit import SetFitModel

def load(path):
    model = SetFitModel.from_pretrained(path)
    labels = model.labels or getattr(model.model_head, "classes_", None)
    return auditor.wrap_predict(model.predict_proba, labels)"""
_SCIKIT_LEARN = """import auditor
import joblib

def load(path):
    pipeline = joblib.load(path)  # from texts to classes, with its vectorizer
    return auditor.wrap_predict(pipeline.predict_proba)  # or pipeline.decision_function"""
_ONNX = """import auditor
import onnxruntime
from my_code import encode  # from a list of texts to the graph's inputs, by name

def load(path):
    session = onnxruntime.InferenceSession(path)
    return auditor.wrap_predict(lambda texts: session.run(None, encode(texts))[0])"""
_SAVE = "save this as loader.py, and add --loader loader.py:load --require shap"


def refuse_setfit(name: str, folder: Path) -> None:
    if (folder / "model_head.pkl").exists() or (folder / "config_setfit.json").exists():
        raise AuditError(
            f"{name} is a SetFit model. Its head is in model_head.pkl, and loading that would run code from the file. "
            f"If you trust it, {_SAVE}",
            code_to_copy=_SETFIT,
        )


def refuse_other_libraries(path: Path) -> None:
    if path.name == "model_head.pkl":
        raise AuditError(f"{path} is only the head of a SetFit model. Name its folder.")
    if path.suffix == ".onnx":
        raise AuditError(
            f"{path} is an ONNX graph. To audit it by hiding words, fill in and {_SAVE}", code_to_copy=_ONNX
        )
    head = b""
    with suppress(OSError), path.open("rb") as file:  # reading it as weights says what is wrong
        head = file.read(64)
    if path.suffix == ".joblib" or (head.startswith(b"\x80") and b"sklearn." in head):
        raise AuditError(
            f"{path} is a pickled model, and loading that would run code from the file. If you trust it, {_SAVE}",
            code_to_copy=_SCIKIT_LEARN,
        )
