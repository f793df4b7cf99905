const data = JSON.parse(byId("data").textContent);

function unit(word, level, largest, marked) {
  const classes = ["unit", level < 0 && "against", level <= -10 && "underlined", marked && "marked"].filter(Boolean).join(" ");
  const title = `${level}% of the largest score, which is ${largest}`;
  return element("span", { class: classes, style: `--level:${Math.abs(level) / 100}`, "data-level": level, title }, word);
}

// `cuts` holds the lengths of gaps and words by turns, in code points.
function passage({ text, cuts, first }, levels, largest, input) {
  const characters = Array.from(text);
  const made = element("p", { class: "passage", dir: "auto" });
  let done = 0;
  cuts.forEach((length, number) => {
    const piece = characters.slice(done, (done += length)).join("");
    const at = first + (number - 1) / 2;
    if (number % 2) made.append(unit(piece, levels[at], largest, input.marked.includes(at)));
    else if (input.truncated && number > 0 && number === cuts.length - 1) {
      made.append(element("span", { class: "unread", title: "Cut off: the model did not read this" }, piece));
    } else made.append(piece);
  });
  return made;
}

function heatmap(input, [largest, packed], method, remark = "", spread = null) {
  const levels = new Int8Array(bytesOf(packed).buffer);
  const entry = `define-${method.name}`;
  const label = `${method.title ?? method.name}${method.signed ? "\u00a0±" : ""}`;
  const name = element("b", {}, byId(entry) ? element("button", { type: "button", class: "term", popovertarget: entry }, label) : label);
  const body = input.cells
    ? cellMaps(input, [largest, packed], spread)
    : input.passages.map((each) => passage(each, levels, largest, input));
  return element(
    "div",
    { class: input.cells ? "heatmap of-cells" : "heatmap", "data-method": method.name },
    element("header", {}, name, element("small", {}, remark)),
    element("div", {}, ...body),
  );
}

follow([byId("numbers")], () => document.body.classList.toggle("numbers", byId("numbers").checked));
