const MOST_LINES = 1500;
const { tokens } = data.heads;
const size = tokens.length;
const layers = data.heads.layers.map(({ heads, weights }) => ({ heads, weights: new DataView(bytesOf(weights).buffer) }));
const grid = byId("head-grid");
const sides = [byId("queries"), byId("keys")];
let chosen = { layer: layers.length - 1, head: 0 };
let visible = []; // for each side, the positions that the sentence filter lets through

const weightOf = ({ layer, head }, query, key) =>
  layers[layer].weights.getUint16(2 * ((head * size + query) * size + key), true) / 65535;
const placeOf = (canvas) => ({ layer: canvas.dataset.layer - 1, head: canvas.dataset.head - 1 });

function paintThumbnail(canvas, colour) {
  const place = placeOf(canvas);
  const weights = new Float32Array(size * size).map((_, at) => weightOf(place, Math.floor(at / size), at % size));
  const largest = weights.reduce((one, other) => Math.max(one, other), 1e-9);
  const image = new ImageData(size, size);
  weights.forEach((weight, at) => {
    image.data.set(colour, 4 * at);
    image.data[4 * at + 3] = 255 * Math.sqrt(weight / largest); // the root keeps faint patterns visible
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function paintThumbnails() {
  const colour = getComputedStyle(grid).getPropertyValue("--line").trim().split(" ").map(Number);
  for (const canvas of grid.querySelectorAll("canvas")) paintThumbnail(canvas, colour);
}

function buildGrid() {
  const across = Math.max(...layers.map((layer) => layer.heads));
  grid.style.setProperty("--heads", across);
  grid.append(element("span", { class: "layer" }, "Head"));
  for (let head = 1; head <= across; head++) grid.append(element("span", {}, head));
  layers.forEach(({ heads }, number) => {
    const layer = number + 1;
    grid.append(element("span", { class: "layer" }, `Layer ${layer}`));
    for (let head = 1; head <= heads; head++) {
      const name = `Layer ${layer}, head ${head}`;
      grid.append(element("canvas", {
        role: "option", "aria-label": name, title: name, "data-layer": layer, "data-head": head,
        width: size, height: size, class: size <= 40 ? "coarse" : "",
      }));
    }
  });
  paintThumbnails();
  arrowKeys(grid, chooseHead, across);
}

function chooseHead(canvas) {
  chosen = placeOf(canvas);
  markSelected(grid, canvas);
  const method = `attention:${canvas.dataset.layer}.${canvas.dataset.head}`;
  byId("head-name").replaceChildren(canvas.title, " ", element("small", {}, element("code", {}, method)));
  draw(null);
}

function buildTokens() {
  const filter = byId("sentences").value;
  visible = sides.map((_, side) => [...tokens.keys()].filter((at) => !filter || tokens[at].segment === +filter[side]));
  sides.forEach((column, side) => {
    column.replaceChildren(...visible[side].map((at) => element(
      "div",
      { role: "option", class: tokens[at].segment === null ? "token special" : "token", "data-position": at },
      element("bdi", { title: tokens[at].text }, tokens[at].text),
      element("small", {}),
    )));
    markSelected(column, column.firstChild);
  });
  const rows = Math.max(...visible.map((positions) => positions.length));
  byId("lines").setAttribute("viewBox", `0 0 1 ${rows}`);
  byId("lines").style.setProperty("--rows", rows);
}

function line({ query, key, from, to, weight }) {
  const made = document.createElementNS(byId("lines").namespaceURI, "line");
  const attributes = {
    x1: 0, y1: from + 0.5, x2: 1, y2: to + 0.5, "stroke-opacity": weight.toFixed(5), "data-query": query, "data-key": key,
  };
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

// `pointed` is the token under the pointer or the focus, if any: only its lines are drawn, with their weights.
function draw(pointed) {
  const side = pointed ? sides.indexOf(pointed.parentNode) : -1;
  const position = pointed && +pointed.dataset.position;
  let links = visible[0].flatMap((query, from) =>
    visible[1].map((key, to) => ({ query, key, from, to, weight: weightOf(chosen, query, key) })));
  if (pointed) links = links.filter((link) => (side ? link.key : link.query) === position);
  const strongest = [...links].sort((one, other) => other.weight - one.weight).slice(0, MOST_LINES);
  byId("lines").replaceChildren(...strongest.map(line));
  for (const token of document.querySelectorAll(".token")) {
    token.classList.toggle("pointed", token === pointed);
    token.style.removeProperty("--level");
    token.lastChild.textContent = "";
  }
  for (const link of pointed ? links : []) {
    const other = side ? sides[0].children[link.from] : sides[1].children[link.to];
    other.style.setProperty("--level", link.weight);
    other.lastChild.textContent = link.weight.toFixed(3);
  }
  const all = visible[0].length * visible[1].length;
  byId("line-note").textContent = all > MOST_LINES
    ? `The ${MOST_LINES} strongest of ${all} lines are drawn. Point at a token to see all of its own.`
    : "Each token on the left attends to the tokens on the right.";
}

grid.addEventListener("click", (event) => event.target.matches("canvas") && chooseHead(event.target));
for (const column of sides) {
  for (const name of ["mouseover", "focusin"]) column.addEventListener(name, (event) => draw(event.target.closest(".token")));
  column.addEventListener("mouseleave", () => draw(document.activeElement.closest(".token")));
  column.addEventListener("focusout", (event) => event.relatedTarget?.matches(".token") || draw(null));
  arrowKeys(column, (token) => markSelected(column, token));
}
byId("sentences").addEventListener("change", () => {
  buildTokens();
  draw(null);
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paintThumbnails);
buildTokens();
buildGrid();
chooseHead(grid.querySelector(`canvas[data-layer="${layers.length}"]`));
