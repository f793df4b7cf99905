from ferret import Benchmark

from benchmarks.tools import meter

model, tokenizer = meter.load()
bench = Benchmark(model, tokenizer)


def work(texts: list[str]) -> None:
    for text in texts:
        target = int(model(**tokenizer(text, return_tensors="pt")).logits.argmax())
        explanations = bench.explain(text, target=target, show_progress=False)
        bench.evaluate_explanations(explanations, target=target, show_progress=False)


meter.measure("6 methods; comprehensiveness, sufficiency, tau against leave-one-out", work)
