const MOST_LINES = 1500;
const { tokens } = data.heads;
const size = tokens.length;
const layers = data.heads.layers.map(({ heads, weights }) => ({ heads, weights: new DataView(bytesOf(weights).buffer) }));
const grid = byId("head-grid");
const sides = [byId("queries"), byId("keys")];
let chosen = { layer: layers.length - 1, head: 0 };
let visible = []; // for each side, the positions that the sentence filter lets through
let kept = null; // the side and the position of the token that was clicked, or reached with the arrow keys

const weightOf = ({ layer, head }, query, key) =>
  layers[layer].weights.getUint16(2 * ((head * size + query) * size + key), true) / 65535;
const placeOf = (canvas) => ({ layer: canvas.dataset.layer - 1, head: canvas.dataset.head - 1 });

function paintThumbnail(canvas, [red, green, blue]) {
  const place = placeOf(canvas);
  const pixels = new Uint8ClampedArray(4 * size * size);
  for (let at = 0; at < size * size; at++) {
    pixels[4 * at] = red;
    pixels[4 * at + 1] = green;
    pixels[4 * at + 2] = blue;
    // The root keeps faint patterns visible.
    pixels[4 * at + 3] = 255 * Math.sqrt(weightOf(place, Math.floor(at / size), at % size));
  }
  canvas.getContext("2d").putImageData(new ImageData(pixels, size), 0, 0);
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
  draw();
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
  });
  if (!keptToken()) kept = null;
  sides.forEach((column, side) => markSelected(column, kept?.side === side ? keptToken() : column.firstChild));
  const rows = Math.max(...visible.map((positions) => positions.length));
  byId("lines").setAttribute("viewBox", `0 0 1 ${rows}`);
  byId("lines").style.setProperty("--rows", rows);
}

function keptToken() {
  return kept && sides[kept.side].querySelector(`[data-position="${kept.position}"]`);
}

function keep(token) {
  kept = token && { side: sides.indexOf(token.parentNode), position: token.dataset.position };
  if (token) markSelected(token.parentNode, token);
  draw();
}

function line({ query, key, from, to, weight }) {
  const made = document.createElementNS(byId("lines").namespaceURI, "line");
  const attributes = {
    x1: 0, y1: from + 0.5, x2: 1, y2: to + 0.5, "data-query": query, "data-key": key,
    "stroke-opacity": Math.sqrt(weight).toFixed(6), // as in the squares; in proportion, most lines could not be seen
  };
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

// The links of one token, given by its side and its row there, strongest first.
function linksOf(side, row) {
  const links = visible[1 - side].map((_, other) => {
    const [from, to] = side ? [other, row] : [row, other];
    const [query, key] = [visible[0][from], visible[1][to]];
    return { query, key, from, to, other: sides[1 - side].children[other], weight: weightOf(chosen, query, key) };
  });
  return links.sort((one, other) => other.weight - one.weight);
}

function drawAll() {
  const each = Math.min(visible[1].length, Math.floor(MOST_LINES / visible[0].length));
  byId("lines").replaceChildren(...visible[0].flatMap((_, row) => linksOf(0, row).slice(0, each)).map(line));
  byId("line-note").textContent = each < visible[1].length
    ? `Each token's ${each} strongest lines are drawn, of ${visible[1].length}. Point at a token to see all of its own.`
    : "Each token on the left attends to the tokens on the right.";
}

function drawOne(token) {
  const side = sides.indexOf(token.parentNode);
  const links = linksOf(side, [...token.parentNode.children].indexOf(token));
  byId("lines").replaceChildren(...links.map(line));
  token.classList.add("pointed");
  byId("line-note").textContent = token === keptToken() ? "This token stays chosen as you change heads." : "Click a token to keep it.";
  for (const { other, weight } of links) {
    other.style.setProperty("--level", weight);
    other.lastChild.textContent = weight.toFixed(3);
  }
  // In a long text, the other ends of the lines can be off the screen.
  const name = (of) => element("bdi", {}, of.firstChild.textContent);
  const strongest = links.slice(0, 5).map(({ other, weight }) =>
    element("span", { class: "word" }, name(other), " ", element("small", {}, weight.toFixed(3))));
  byId("strongest").append(element("b", {}, name(token)), side ? "gets most from" : "attends most to", ...strongest);
}

// `pointed` is the token under the pointer or the focus, if there is one.
function draw(pointed) {
  pointed ??= keptToken();
  byId("release").disabled = !kept;
  for (const token of document.querySelectorAll(".token")) {
    token.classList.remove("pointed");
    token.style.removeProperty("--level");
    token.lastChild.textContent = "";
  }
  byId("strongest").replaceChildren();
  if (pointed) drawOne(pointed);
  else drawAll();
}

grid.addEventListener("click", (event) => event.target.matches("canvas") && chooseHead(event.target));
for (const column of sides) {
  for (const name of ["mouseover", "focusin"]) column.addEventListener(name, (event) => draw(event.target.closest(".token")));
  column.addEventListener("mouseleave", () => draw());
  column.addEventListener("focusout", (event) => event.relatedTarget?.matches(".token") || draw());
  column.addEventListener("click", (event) => keep(event.target.closest(".token")));
  column.addEventListener("keydown", (event) => {
    if (event.key === "Escape") keep(null);
    if (event.key === "Enter") keep(event.target);
  });
  arrowKeys(column, keep);
}
byId("release").addEventListener("click", () => keep(null));
follow([byId("sentences")], () => {
  buildTokens();
  draw();
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", paintThumbnails);
buildGrid();
chooseHead(grid.querySelector(`canvas[data-layer="${layers.length}"]`));
