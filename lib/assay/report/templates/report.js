const search = document.getElementById("search");
const tables = [...document.querySelectorAll("details.table")];

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (text) => words.every((word) => text.toLowerCase().includes(word));
  for (const table of tables) {
    const whole = matches(table.dataset.text);
    const columns = [...table.querySelectorAll("details.column")];
    for (const column of columns) column.hidden = !whole && !matches(`${table.id}.${column.dataset.text}`);
    table.hidden = columns.every((column) => column.hidden);
    table.open = !whole && !table.hidden;
  }
  const shown = tables.filter((table) => !table.hidden).length;
  document.getElementById("found").textContent = words.length ? `${shown} of ${tables.length} tables match.` : "";
}

function reveal(hash) {
  const table = tables.find((candidate) => `#${candidate.id}` === hash);
  if (!table) return;
  if (search.value) {
    search.value = "";
    filter();
  }
  table.open = true;
  table.scrollIntoView();
}

search?.addEventListener("input", filter);
addEventListener("hashchange", () => reveal(location.hash));
// A second click on the same link changes no hash.
addEventListener("click", (event) => reveal(event.target.closest("a")?.getAttribute("href")));
reveal(location.hash);
