const list = byId("example-list");
let listed = [];
let shown = null;

const chosenMethod = () => byId("method").selectedIndex;
const textOf = (example) => example.passages.map((each) => each.text).join(" ▸ ");
const isolated = (text) => element("bdi", {}, text ?? "(withheld)");

// Examples without the value go last, whichever way the rest are ordered.
function ascending(keysOf) {
  return (one, other) => {
    const [mine, theirs] = [one, other].map((example) => keysOf(example).map((key) => key ?? Infinity));
    const differing = mine.findIndex((key, at) => key !== theirs[at]);
    return differing < 0 ? one.row - other.row : mine[differing] - theirs[differing];
  };
}

const ORDERS = {
  worst: ascending((example) => example.measured[chosenMethod()]),
  best: ascending((example) => example.measured[chosenMethod()].map((value) => value && -value)),
  adversary: ascending((example) => [example.adversary && -example.adversary.jsd]),
  row: ascending(() => []),
};

function matches(example) {
  const wanted = byId("filter").value.trim().toLowerCase();
  const predicted = data.classes[byId("predicted").selectedIndex - 1];
  if (predicted !== undefined && example.prediction !== predicted) return false;
  const names = [String(example.row), example.id?.toLowerCase()];
  return !wanted || names.includes(wanted) || (data.has_text && textOf(example).toLowerCase().includes(wanted));
}

function result(example, method) {
  const [winRate, gain, moved] = example.measured[method];
  if (winRate === null) return gain === null ? "not measured" : "does not react";
  return `win rate ${winRate.toFixed(2)}${moved === null ? "" : moved ? ", moved" : ", not moved"}`;
}

function output(example, value) {
  if (data.is_score) return `score ${Number(value).toPrecision(4)}`;
  return element("span", {}, isolated(example.prediction), `, probability ${value.toFixed(3)}`);
}

const realOutput = (example) => output(example, data.is_score ? example.prediction : example.probability);

function rivals(example) {
  const real = example.heatmaps[data.methods.findIndex((method) => method.name === "attention")];
  const { adversary } = example;
  if (!adversary || !real) return [];
  return [
    element("h4", {}, "Another attention, the same prediction ",
      element("small", {}, `JSD ${adversary.jsd.toFixed(2)} of at most 0.69`)),
    element("div", { class: "rivals" },
      heatmap(example, real, { name: "real", title: "Real attention" }, realOutput(example)),
      heatmap(example, adversary.heatmap, { name: "adversarial", title: "Adversarial attention" },
        output(example, adversary.output))),
  ];
}

function methodHeatmaps(example) {
  const chosen = chosenMethod();
  const order = [chosen, ...data.methods.keys()].filter((method, at) => at === 0 || method !== chosen);
  const rows = order.filter((method) => example.heatmaps[method]).map((method) => {
    const row = heatmap(example, example.heatmaps[method], data.methods[method], result(example, method),
      example.spreads?.[method]);
    row.classList.toggle("chosen", method === chosen);
    return row;
  });
  const missing = data.methods.filter((_, method) => !example.heatmaps[method]).map((method) => method.name);
  const note = `This example has no heatmap from ${missing.join(", ")}. ${data.why_missing}`;
  return missing.length ? [...rows, element("p", { class: "muted small" }, note)] : rows;
}

function show(option) {
  markSelected(list, option);
  shown = listed[[...list.children].indexOf(option)] ?? null;
  if (!shown) return byId("example").replaceChildren(element("p", { class: "muted" }, "No example matches."));
  const facts = ["Predicted: ", realOutput(shown)];
  if (shown.marked.length) facts.push(", for the outlined words");
  if (shown.label !== null) facts.push(". Label: ", isolated(shown.label));
  if (shown.truncated) facts.push(". The input was cut to the model's limit");
  byId("example").replaceChildren(
    element("h3", {}, `Record ${shown.row} `, shown.id === null ? "" : element("small", {}, isolated(shown.id))),
    element("p", { class: "muted" }, ...facts, "."),
    ...(shown.cells ? [] : rivals(shown)),
    element("h4", {}, "The methods side by side"),
    ...methodHeatmaps(shown),
    ...(shown.cells ? rivals(shown) : []),
  );
}

function refresh(keepShown) {
  listed = data.examples.filter(matches).sort(ORDERS[byId("order").value]);
  list.replaceChildren(...listed.map((example) => element(
    "div",
    { role: "option", "data-row": example.row },
    data.has_text ? element("span", { dir: "auto" }, Array.from(textOf(example).slice(0, 200)).slice(0, 80).join("")) : "",
    element("small", {}, `Record ${example.row} · ${result(example, chosenMethod())}`),
  )));
  byId("count").textContent = `${listed.length} of ${data.examples.length} examples`;
  const option = list.children[keepShown ? Math.max(0, listed.indexOf(shown)) : 0];
  show(option);
  list.scrollTop = option ? option.offsetTop - list.children[0].offsetTop : 0;
}

list.addEventListener("click", (event) => {
  const option = event.target.closest("[role=option]");
  if (option) show(option);
});
arrowKeys(list, show);
byId("method").addEventListener("change", () => refresh(true));
byId("order").addEventListener("change", () => refresh(false));
byId("predicted").addEventListener("change", () => refresh(false));
byId("filter").addEventListener("input", () => refresh(false));
refresh(false);
