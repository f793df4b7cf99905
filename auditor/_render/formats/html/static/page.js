const byId = (id) => document.getElementById(id);

// Children are appended as nodes or as text, never parsed as markup.
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Calls `update` now, and whenever the controls change. Back and Reload restore their values without any event.
function follow(controls, update) {
  let last;
  const check = () => {
    const now = JSON.stringify(controls.map((control) => [control.value, control.checked]));
    if (now !== last) update();
    last = now;
  };
  for (const control of controls) for (const name of ["input", "change"]) control.addEventListener(name, check);
  addEventListener("pageshow", () => setTimeout(check));
  check();
}

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return bytes;
}

// A list is one tab stop; the arrow keys move inside it. `across` is the length of a row in a grid.
function arrowKeys(list, choose, across = 1) {
  list.addEventListener("keydown", (event) => {
    const options = [...list.querySelectorAll("[role=option]")];
    const at = options.indexOf(event.target);
    const to = {
      ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - across, ArrowDown: at + across,
      Home: 0, End: options.length - 1,
    }[event.key];
    if (to === undefined || at < 0 || event.altKey || event.metaKey) return;
    event.preventDefault();
    if (!options[to]) return;
    choose(options[to]);
    options[to].focus();
  });
}

function markSelected(list, chosen) {
  for (const option of list.querySelectorAll("[role=option]")) {
    option.setAttribute("aria-selected", option === chosen);
    option.tabIndex = option === chosen ? 0 : -1;
  }
}

// The saved file has no style sheet, so each shape takes its styles with it.
function standaloneSvg(svg) {
  const copy = svg.cloneNode(true);
  const originals = svg.querySelectorAll("*");
  const paint = ["fill", "fill-opacity", "stroke", "stroke-width", "stroke-opacity", "stroke-dasharray"];
  const type = ["fill", "font-family", "font-size", "font-weight", "text-anchor"];
  copy.querySelectorAll("*").forEach((shape, number) => {
    if (["g", "title"].includes(shape.tagName)) return;
    const style = getComputedStyle(originals[number]);
    for (const name of shape.tagName === "text" ? type : paint) shape.setAttribute(name, style.getPropertyValue(name));
    shape.removeAttribute("class");
  });
  copy.setAttribute("width", svg.viewBox.baseVal.width * 2);
  copy.setAttribute("height", svg.viewBox.baseVal.height * 2);
  return new XMLSerializer().serializeToString(copy);
}

for (const chart of document.querySelectorAll(".chart")) {
  chart.querySelector(".save").addEventListener("click", () => {
    const file = new Blob([standaloneSvg(chart.querySelector("svg"))], { type: "image/svg+xml" });
    const name = chart.dataset.name.toLowerCase().match(/[a-z0-9]+/g).join("-");
    const link = element("a", { href: URL.createObjectURL(file), download: `${name}.svg` });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60000);
  });
}

for (const select of document.querySelectorAll(".switched select")) {
  const panels = select.closest(".switched").querySelectorAll(".panel");
  follow([select], () => panels.forEach((panel, number) => (panel.hidden = number !== select.selectedIndex)));
}

// In a frame of a notebook or a batch, a link to "#part" would load the outer page itself.
for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", (event) => {
    if (location.protocol !== "about:") return;
    event.preventDefault();
    byId(link.getAttribute("href").slice(1)).scrollIntoView();
  });
}
