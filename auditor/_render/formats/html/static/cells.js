// A time series' heatmap: a row for each observed variable, and a column for each step.
const CELL = { wide: 8, high: 11, left: 78, top: 4, bottom: 26 };

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

function cellMap(input, [largest, packed], kind, what) {
  const levels = new Int8Array(bytesOf(packed).buffer);
  const [variables, steps] = input.cells.map((each) => new Uint32Array(bytesOf(each).buffer));
  const rows = [...new Set(variables)].sort((one, other) => one - other);
  const length = steps.reduce((most, step) => Math.max(most, step + 1), 0);
  const wide = (48 * CELL.wide) / Math.max(length, 12);
  const [right, bottom] = [CELL.left + wide * length, CELL.top + CELL.high * rows.length];
  const box = `0 0 ${right + 10} ${bottom + CELL.bottom}`;
  const map = shape("svg", { class: `cells ${kind}`, viewBox: box, role: "img", "aria-label": `${what}, by variable and step` });
  if (length < 12) map.style.maxWidth = `${1.25 * (right + 10)}px`; // a short series would be blown up
  rows.forEach((variable, row) => {
    const name = Array.from(data.variables[variable]);
    const shown = name.length > 13 ? `${name.slice(0, 12).join("")}…` : name.join("");
    map.append(shape("text", { class: "end", x: CELL.left - 5, y: CELL.top + CELL.high * (row + 0.78) }, shown));
  });
  const every = Math.ceil(length / 8);
  for (let step = 0; step < length; step += every) {
    map.append(shape("text", { x: CELL.left + wide * (step + 0.5), y: bottom + 11 }, String(step)));
  }
  map.append(shape("text", { x: (CELL.left + right) / 2, y: bottom + 23 }, "Step"));
  levels.forEach((level, unit) => {
    const place = { x: CELL.left + wide * steps[unit], y: CELL.top + CELL.high * rows.indexOf(variables[unit]) };
    const size = { width: wide * 0.88, height: CELL.high - 1, rx: level < 0 ? CELL.high : 0 };
    const title = `${data.variables[variables[unit]]}, step ${steps[unit]}: ${level}% of the largest, which is ${largest}`;
    const paint = { class: level < 0 ? "against" : "for", style: `--level:${Math.abs(level) / 100}`, "data-level": level };
    map.append(shape("rect", { ...place, ...size, ...paint }, shape("title", {}, title)));
  });
  return map;
}

function cellMaps(input, scores, spread) {
  const figure = (packed, kind, what) => element(
    "figure", {}, element("figcaption", {}, `${what}; the largest is ${packed[0]}`), cellMap(input, packed, kind, what));
  const maps = [figure(scores, "scores", "Scores"), ...(spread ? [figure(spread, "spread", "Spread over the samples")] : [])];
  return [element("div", { class: "maps" }, ...maps)];
}
