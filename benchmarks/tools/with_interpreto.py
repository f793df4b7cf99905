from interpreto import IntegratedGradients, KernelShap, Lime, Occlusion, Saliency
from interpreto.attributions.metrics import Deletion, Insertion

from benchmarks.tools import meter

model, tokenizer = meter.load()
methods = [method(model, tokenizer) for method in (Saliency, IntegratedGradients, Occlusion, KernelShap, Lime)]
metrics = [metric(model, tokenizer) for metric in (Deletion, Insertion)]


def work(texts: list[str]) -> None:
    for method in methods:
        explanations = method(texts)
        for metric in metrics:
            metric.evaluate(explanations)


meter.measure("5 methods; deletion, insertion", work)
