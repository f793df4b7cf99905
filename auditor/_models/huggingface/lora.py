"""Has peft put a LoRA adapter on its base model."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from auditor._models.files.weights import StateDict
from auditor._models.huggingface.files import offline, read_json
from auditor._models.huggingface.heads import GENERATION, build
from auditor._util.errors import AuditError, brief

_TASKS = {"TOKEN_CLS": "tokens", "QUESTION_ANS": "span", "CAUSAL_LM": GENERATION, "SEQ_2_SEQ_LM": GENERATION}
_COPIES = (".modules_to_save.", ".original_module.")  # bias="all" saves the head's bias twice more, under these
_PEFTS_OWN = ("lora_", "trainable_tokens", "token_adapter", *_COPIES)


def task_of_adapter(stated: Mapping[str, Any]) -> str | None:
    return _TASKS.get(str(stated.get("task_type")))


@offline()
def build_adapted(
    folder: Path,
    config: Any,
    base: StateDict,
    adapter: StateDict,
    name: str,
    task: str | None,
    labels: Sequence[str] | None,
) -> Any:
    stated = read_json(folder / "adapter_config.json")
    if stated.get("peft_type") != "LORA":
        raise AuditError(f"{name} is a {stated.get('peft_type')} adapter, and only LoRA is read. Merge it first.")
    if stated.get("megatron_config"):  # peft would import whichever module the config names
        raise AuditError(f"{name} needs Megatron's code, which the auditor never runs. Load it in a --loader.")
    try:
        import peft
    except ImportError as error:
        raise AuditError(
            f"{name} is a LoRA adapter, which needs peft. Install the auditor with its `lora` extra: "
            "pip install '.[lora]'."
        ) from error

    # The head was trained whole and saved with the adapter. Putting it in first keeps the build strict.
    whole = {
        key.removeprefix("base_model.model.").replace(".base_layer", ""): tensor.clone()  # peft writes into them
        for key, tensor in adapter.items()
        if not any(part in key for part in _PEFTS_OWN)
    }
    net = build(config, base | whole, name, task, labels)
    try:
        with warnings.catch_warnings(action="ignore"):
            adapted = peft.PeftModel.from_pretrained(net, str(folder), torch_device="cpu")
            report = peft.set_peft_model_state_dict(adapted, adapter)  # again, since the first keeps misfits to itself
    except Exception as error:
        raise AuditError(f"The adapter {name} does not fit its base ({brief(error)}). Check --base.") from error
    strays = [key for key in report.unexpected_keys if not any(part in key for part in _COPIES)]
    if misfits := [*(key for key in report.missing_keys if "lora_" in key), *strays]:
        raise AuditError(f"The adapter {name} does not fit its base, at {misfits[0]}. Check --base.")
    return adapted.float()
