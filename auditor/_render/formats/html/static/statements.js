// A generated answer: pick a statement, and its sources light up.
const inBrackets = (numbers) => numbers.map((number) => `[${number}]`).join("");

function aboutStatement(statement) {
  if (statement.fault) return element("p", { class: "notice small" }, `Not faithful: ${statement.fault}.`);
  const cites = statement.cited.length ? `It cites ${inBrackets(statement.cited)}` : "It cites nothing";
  const memory = statement.from_memory ? ", and comes from the model's memory: it survives with no sources" : "";
  return element("p", { class: "muted" }, cites, statement.used ? ", and rests on what it cites" : memory, ".");
}

function litSources(input, statement, method) {
  const [largest, packed] = statement.heatmaps[method] ?? [0, null];
  const levels = packed === null ? new Int8Array(input.units) : new Int8Array(bytesOf(packed).buffer);
  return input.passages.map((each) => {
    const roles = [statement.cited.includes(each.number) && "cited", statement.used?.includes(each.number) && "used"];
    const tags = roles.filter(Boolean).map((role) => element("small", { class: `role ${role}` }, role));
    const name = element("header", {}, element("b", {}, inBrackets([each.number])), ...tags);
    return element("div", { class: "source" }, name, passage(each, levels, largest, { ...input, truncated: false }));
  });
}

// `picked` outlives the view, so that another method shows the same statement.
const picked = new WeakMap();

function answerView(input, method) {
  const picker = element("p", { class: "statements", role: "listbox", "aria-label": "Statements", dir: "auto" });
  const sources = element("div", { class: "sources" });
  const pick = (option) => {
    picked.set(input, [...picker.children].indexOf(option));
    const statement = input.statements[picked.get(input)];
    markSelected(picker, option);
    sources.replaceChildren(aboutStatement(statement), ...litSources(input, statement, method));
  };
  input.statements.forEach((statement, at) => {
    const text = `${statement.text ?? `Statement ${at + 1}`} ${inBrackets(statement.cited)}`.trim();
    const option = element("span", { role: "option", class: statement.fault ? "faulty" : "" }, text);
    option.addEventListener("click", () => pick(option));
    picker.append(option, " ");
  });
  arrowKeys(picker, pick);
  pick(picker.children[picked.get(input) ?? Math.max(0, input.statements.findIndex((each) => each.fault))]);
  const asked = input.question === null ? [] : [element("p", { dir: "auto" }, element("b", {}, "Question: "), input.question)];
  const hint = input.statements.length > 1 ? "Pick a statement to see its sources." : "";
  return [...asked, element("h4", {}, "The answer ", element("small", {}, hint)), picker, sources];
}
