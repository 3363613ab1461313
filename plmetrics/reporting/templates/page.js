// With `ast`, Vega interprets its expressions, so the page never evaluates text as code.
for (const figure of document.querySelectorAll("figure")) {
  const spec = JSON.parse(figure.lastElementChild.textContent);
  vegaEmbed(figure.firstElementChild, spec, { renderer: "svg", actions: false, ast: true });
}

for (const input of document.querySelectorAll(".grid input")) {
  const rows = input.closest(".grid").querySelectorAll("tbody tr");
  input.addEventListener("input", () => {
    const wanted = input.value.toLowerCase();
    for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
  });
}
