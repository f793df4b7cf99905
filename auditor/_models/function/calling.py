"""Calls the user's function, and reads what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from auditor._core.devices import is_out_of_memory
from auditor._core.example import ModelInputs
from auditor._models.inputs.edited_text import unpacked
from auditor._util.errors import AuditError, brief, kind_and_place
from auditor._util.failures import ModelFailed
from auditor._util.wording import counted

GIVE_NUMBERS = "Let it return a row of probabilities or scores for each text, as predict_proba does"


@dataclass
class Function:
    predict: Callable[..., Any]
    two_lists: bool  # it takes the texts of pairs as two arguments
    calls: int = 0

    def __call__(self, rows: Sequence[ModelInputs]) -> np.ndarray:
        """`[rows, width]`, as float64."""
        texts = [unpacked(inputs) for inputs in rows]
        pairs = len(texts[0]) > 1
        arguments = [texts] if pairs and not self.two_lists else [list(own) for own in zip(*texts, strict=True)]
        given = counted(len(rows), "pair" if pairs else "text")
        self.calls += 1
        try:
            result = self.predict(*arguments)
        except (Exception, SystemExit) as error:
            if is_out_of_memory(error):
                raise MemoryError from error
            remedy = "If it reads one text, choose that with --text-field" if pairs else "Fix it there"
            raise ModelFailed(
                f"The function failed on a list of {given} ({kind_and_place(error)}). {remedy}.", quote=brief(error)
            ) from error
        numbers = _numbers(result)
        if len(rows) == 1 and numbers.ndim < 2:  # squeezed
            return numbers.reshape(1, -1)
        if numbers.ndim not in (1, 2) or len(numbers) != len(rows):
            raise WrongShape(f"The function returns the shape {list(numbers.shape)} for {given}. {GIVE_NUMBERS}.")
        return numbers.reshape(len(rows), -1)


class WrongShape(AuditError):
    pass


def _numbers(result: Any) -> np.ndarray:
    try:
        found = np.array(_plain(result))
    except (TypeError, ValueError):
        raise AuditError(f"The function returns rows of different lengths. {GIVE_NUMBERS}.") from None
    if found.dtype.kind not in "biuf" or not found.size:
        first = found.flat[0] if found.size else None
        if found.dtype.kind == "O" and all(isinstance(item, int | float) for item in found.flat) and found.size:
            return found.astype(np.float64)
        what = (
            "names" if isinstance(first, str | bytes) else "nothing" if first is None else f"a {type(first).__name__}"
        )
        raise AuditError(f"The function returns {what} in place of numbers. {GIVE_NUMBERS}.")
    return found.astype(np.float64)


def _plain(result: Any) -> Any:
    if isinstance(result, Tensor):
        return result.detach().cpu().double().numpy()
    return [_plain(item) for item in result] if isinstance(result, list | tuple) else result
