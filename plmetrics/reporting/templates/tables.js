// A cell's first text is its name or figure. Any further text is the small print below it.
const textOf = (cell) => cell.firstChild?.textContent ?? "";
// Letter case, stray spaces and the invisible marks around right-to-left names do not count.
const plain = (text) => text.replace(/[\u2068\u2069]/g, "").normalize().toLowerCase().replace(/\s+/g, " ").trim();
const numberOf = (text) => parseFloat(text.replace(/,/g, "").replace("inf", "Infinity").replace(/^<.*/, "0"));
const collator = new Intl.Collator("en", { numeric: true });

function sortBy(header, rows) {
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const other of header.parentElement.children) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = rows.map((row) => [textOf(row.cells[header.cellIndex]), row]);
  keyed.sort(([first], [second]) => {
    if ("name" in header.dataset) return sign * collator.compare(first, second);
    // An undefined figure comes last, whichever way the others run.
    const [a, b] = [numberOf(first), numberOf(second)];
    return isNaN(a) - isNaN(b) || sign * (a - b);
  });
  header.closest("table").tBodies[0].append(...keyed.map(([, row]) => row));
}

function filterBy(input, rows, status) {
  const wanted = plain(input.value);
  for (const row of rows) {
    row.hidden = !plain([...row.querySelectorAll("[data-name]")].map(textOf).join(" ")).includes(wanted);
  }
  const count = rows.filter((row) => !row.hidden).length;
  status.hidden = !wanted;
  status.textContent = count
    ? `Filtered: ${count.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows match “${input.value.trim()}”.`
    : `Filtered: no name matches “${input.value.trim()}”.`;
}

for (const grid of document.querySelectorAll(".grid")) {
  const rows = [...grid.querySelectorAll("tbody tr")];
  for (const header of grid.querySelectorAll("th")) {
    header.addEventListener("click", () => sortBy(header, rows));
    header.addEventListener("keydown", ({ key }) => key === "Enter" && header.click());
  }
  const input = grid.querySelector("input");
  input?.addEventListener("input", () => filterBy(input, rows, grid.querySelector(".filtered")));
}
