"""What a notebook would do: Captum's defaults, one sentence at a time, and no test of the results."""

import torch
from captum import attr

from benchmarks.tools import meter

model, tokenizer = meter.load()
table = model.get_input_embeddings()


def logits(ids: torch.Tensor) -> torch.Tensor:
    return model(ids).logits


def work(texts: list[str]) -> None:
    for text in texts:
        ids = tokenizer(text, return_tensors="pt").input_ids
        masked = ids.clone()
        masked[0, 1:-1] = tokenizer.mask_token_id
        target = int(logits(ids).argmax())
        attr.LayerGradientXActivation(logits, table).attribute(ids, target=target)
        attr.LayerIntegratedGradients(logits, table).attribute(ids, masked, target=target)
        for method in (attr.FeatureAblation, attr.ShapleyValueSampling):
            method(logits).attribute(ids, masked, target=target, perturbations_per_eval=32)


meter.measure("4 methods (gradient, IG, ablation, Shapley sampling); no checks", work)
