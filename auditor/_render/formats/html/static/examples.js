const list = byId("example-list");
let listed = [];
let shown = null;

const chosenMethod = () => byId("method").selectedIndex;
const asked = (example) => (example.statements ? [example.question, example.prediction] : []);
const textOf = (example) => [...asked(example), ...example.passages.map((each) => each.text)].join(" ▸ ");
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
  missed: ascending((example) => example.measured[chosenMethod()].slice(-1)),
  adversary: ascending((example) => [example.adversary && -example.adversary.jsd]),
  row: ascending(() => []),
};

function matches(example) {
  const wanted = byId("filter").value.trim().toLowerCase();
  const predicted = data.classes[byId("predicted").selectedIndex - 1];
  if (predicted !== undefined && example.prediction !== predicted) return false;
  if (byId("complete").checked && example.lacks.length) return false;
  const names = [String(example.row), example.id?.toLowerCase()];
  return !wanted || names.includes(wanted) || (data.has_text && textOf(example).toLowerCase().includes(wanted));
}

function result(example, method) {
  const [winRate, gain, moved, faithful, showsCause] = example.measured[method];
  if (faithful !== null) return `${Math.round(100 * faithful)}% of its cited statements hold`;
  if (winRate === null) return gain === null ? "not measured" : `hiding ${data.units} changes little`;
  const faults = [showsCause === 0 && "misses the cause", moved === 0 && "shuffling does little"].filter(Boolean);
  return [...(data.methods[method].control ? ["a control"] : []), `wins ${Math.round(100 * winRate)}%`, ...faults].join(", ");
}

function lacking(example) {
  const present = data.methods.filter((_, method) => example.heatmaps[method]).map((method) => method.name);
  if (present.length === data.methods.length) return "no adversarial attention";
  return present.length === 1 ? `only ${present[0]}` : `${present.length} of ${data.methods.length} methods`;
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
  const predicts = (what) => element("span", {}, "predicts ", what);
  return [
    element("h4", {}, "Another attention, the same prediction ",
      element("small", {}, `They are ${adversary.jsd.toFixed(2)} apart, where 0.69 is an opposite heatmap.`)),
    element("div", { class: "rivals" },
      heatmap(example, real, { name: "real", title: "Real attention" }, predicts(realOutput(example))),
      heatmap(example, adversary.heatmap, { name: "adversarial", title: "Adversarial attention" },
        predicts(output(example, adversary.output)))),
  ];
}

function methodHeatmaps(example) {
  const chosen = chosenMethod();
  const order = [chosen, ...data.methods.keys()].filter((method, at) => at === 0 || method !== chosen);
  return order.filter((method) => example.heatmaps[method]).map((method) => {
    const row = heatmap(example, example.heatmaps[method], data.methods[method], result(example, method),
      example.spreads?.[method]);
    row.classList.toggle("chosen", method === chosen);
    return row;
  });
}

function show(option) {
  markSelected(list, option);
  shown = listed[[...list.children].indexOf(option)] ?? null;
  if (!shown) return byId("example").replaceChildren(element("p", { class: "muted" }, "No example matches."));
  const heading = element("h3", {}, `Record ${shown.row} `, shown.id === null ? "" : element("small", {}, isolated(shown.id)));
  const lacks = shown.lacks.length ? element("p", { class: "notice small" }, shown.lacks.join(" ")) : "";
  if (shown.statements) return byId("example").replaceChildren(heading, lacks, ...answerView(shown, chosenMethod()));
  const facts = ["Predicted: ", realOutput(shown)];
  if (shown.marked.length) facts.push(", for the outlined words");
  if (shown.label !== null) facts.push(". Label: ", isolated(shown.label));
  if (shown.truncated) facts.push(". The input was cut to the model's limit");
  byId("example").replaceChildren(
    heading,
    element("p", { class: "muted" }, ...facts, "."),
    lacks,
    ...(shown.cells ? [] : rivals(shown)),
    element("h4", {}, "The methods side by side"),
    ...methodHeatmaps(shown),
    ...(shown.cells ? rivals(shown) : []),
  );
}

function refresh() {
  const before = listed;
  listed = data.examples.filter(matches).sort(ORDERS[byId("order").value]);
  // The record on show stays only while the list does, as when another method is chosen in the data's order.
  const keepShown = listed.length === before.length && listed.every((example, at) => example === before[at]);
  list.replaceChildren(...listed.map((example) => element(
    "div",
    { role: "option", "data-row": example.row },
    data.has_text ? element("span", { dir: "auto" }, Array.from(textOf(example).slice(0, 200)).slice(0, 80).join("")) : "",
    element("small", {}, `Record ${example.row} · ${result(example, chosenMethod())}`),
    example.lacks.length ? element("small", { class: "lacking" }, lacking(example)) : "",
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
follow(["method", "order", "predicted", "filter", "complete"].map(byId), refresh);
