// In pixels: the room that an axis needs beside a panel, and how far a finger may miss a point.
const AXIS_WIDTH = 62;
const FINGER_REACH = 30;

// The page holds each data set packed, as `_packed` in page.py says.
function unpacked({ fields, models, rows }) {
  const entry = (field, value) => [field, field === "model" ? models[value] : value];
  return rows.map((row) => Object.fromEntries(fields.map((field, place) => entry(field, row[place]))));
}

async function draw(figure) {
  const spec = JSON.parse(figure.lastElementChild.textContent);
  for (const name in spec.datasets) spec.datasets[name] = unpacked(spec.datasets[name]);
  const size = spec.config.view;
  const room = figure.closest("section").clientWidth - AXIS_WIDTH;
  size.continuousWidth = size.discreteWidth = Math.min(size.continuousWidth, room);
  // With `ast`, Vega interprets its expressions, so the page never evaluates text as code.
  const options = { renderer: "svg", actions: false, ast: true };
  const { view } = await vegaEmbed(figure.firstElementChild, spec, options);
  figure.addEventListener("click", (event) => showNearestTooltip(figure, view, event));
  return view;
}

// A finger cannot hover, so a tap shows the tooltip of the nearest mark that has one.
function showNearestTooltip(figure, view, event) {
  let nearest, least = FINGER_REACH;
  for (const mark of figure.querySelectorAll(".role-mark path")) {
    if (!mark.__data__?.tooltip) continue;
    const { x, y, width, height } = mark.getBoundingClientRect();
    const distance = Math.hypot(x + width / 2 - event.clientX, y + height / 2 - event.clientY);
    if (distance < least) [nearest, least] = [mark.__data__, distance];
  }
  view.tooltip()(null, event, nearest, nearest?.tooltip);
}

const views = new Map([...document.querySelectorAll("figure")].map((figure) => [figure, draw(figure)]));
