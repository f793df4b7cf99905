// A link to a checkpoint opens the report that this page holds for it. The address says which, so Back and bookmarks work.
const viewer = byId("viewer");
let cameFromTable = false;

function showLinked() {
  const checkpoint = byId(location.hash.slice(1));
  const source = checkpoint?.querySelector(":scope.checkpoint > script");
  viewer.querySelector("iframe")?.remove(); // a frame that is used again would add to the history
  if (!source) {
    cameFromTable = false;
    return viewer.close();
  }
  const name = checkpoint.querySelector("h3 bdi").textContent;
  byId("viewed").textContent = name;
  viewer.append(element("iframe", {
    title: `The report of ${name}`, sandbox: "allow-scripts allow-downloads", srcdoc: JSON.parse(source.textContent),
  }));
  if (!viewer.open) viewer.showModal();
}

function leave(event) {
  event.preventDefault();
  if (cameFromTable) history.back();
  else location.hash = "ranking";
}

addEventListener("hashchange", showLinked);
for (const link of document.querySelectorAll('a[href^="#report-"]')) link.addEventListener("click", () => (cameFromTable = true));
byId("leave").addEventListener("click", leave);
viewer.addEventListener("cancel", leave);
showLinked();
