const search = document.getElementById("search");
const tables = [...document.querySelectorAll("details.table")];
const FEW = 6; // so many matches are opened

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (text) => words.every((word) => text.toLowerCase().includes(word));
  const whole = tables.filter((table) => matches(table.dataset.text));
  const found = [];
  for (const table of tables) {
    const columns = [...table.querySelectorAll("details.column")];
    for (const column of columns) {
      column.open = false;
      column.hidden = !whole.includes(table) && !matches(`${table.dataset.name}.${column.dataset.text}`);
    }
    table.hidden = columns.every((column) => column.hidden);
    table.open = words.length > 0 && !table.hidden && (!whole.includes(table) || whole.length <= FEW);
    if (!whole.includes(table)) found.push(...columns.filter((column) => !column.hidden));
  }
  if (found.length <= FEW) for (const column of found) column.open = true;
  const shown = tables.filter((table) => !table.hidden).length;
  document.getElementById("found").textContent = words.length ? `${shown} of ${tables.length} tables match.` : "";
}

function searchFor(text) {
  if (!search) return;
  search.value = text;
  if (text || tables.some((table) => table.querySelector(".column[hidden]") || table.hidden)) filter();
}

function reveal(hash) {
  const target = hash?.startsWith("#") && document.getElementById(hash.slice(1));
  if (!target) return;
  if (target.closest("details.table")) searchFor("");
  for (let part = target.closest("details"); part; part = part.parentElement.closest("details")) part.open = true;
  target.scrollIntoView();
}

// Each step of the browser's history keeps its own search.
function restore() {
  if (history.state?.search) searchFor(history.state.search);
  else reveal(location.hash);
}

function linkPagesBeside() {
  for (const link of document.querySelectorAll("a[data-href]")) link.href = link.dataset.href;
  for (const part of document.querySelectorAll(".if-beside")) part.hidden = false;
  document.getElementById("link-pages").hidden = true;
}

if (search) {
  search.hidden = false;
  search.addEventListener("input", () => {
    filter();
    try {
      history.replaceState({ search: search.value }, "");
    } catch {} // some viewers of attachments have no history
  });
}
addEventListener("popstate", restore);
// A second click on the same link changes no hash.
addEventListener("click", (event) => {
  const href = event.target.closest("a")?.getAttribute("href");
  if (href === location.hash) reveal(href);
});
// A page cannot look for files beside it, so it goes by the name of its folder.
const button = document.getElementById("link-pages");
button.hidden = !document.querySelector("a[data-href]");
button.addEventListener("click", linkPagesBeside);
if (/\/report\/(index\.html)?$/.test(location.pathname)) linkPagesBeside();
restore();
