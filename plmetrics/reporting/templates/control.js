// The control only looks up counts. A curve's points run from selecting nothing to selecting all.
const control = document.getElementById("control");
const field = (name) => control.querySelector(`[name=${name}]`);
const curves = JSON.parse(control.firstElementChild.textContent).map((curve) => ({
  ...curve,
  thresholds: curve.thresholds.split(" ").map(Number),
  alerts: curve.tp.map((tp, point) => tp + curve.fp[point]),
}));
const chosen = () => curves[field("curve").selectedIndex];

function amount(value) {
  const digits = value < 100 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 1 };
  return value.toLocaleString("en", digits);
}

function share(part, whole) {
  if (!whole) return "n/a";
  // Enough digits that a share just short of all does not read as 100%.
  const digits = part / whole > 0.9999 ? 8 : 4;
  return `${((100 * part) / whole).toLocaleString("en", { maximumSignificantDigits: digits })}%`;
}

// The place of the finite value that is nearest to the wanted one.
function nearest(values, wanted) {
  const distances = values.map((value) => (isFinite(value) ? Math.abs(value - wanted) : Infinity));
  return distances.indexOf(Math.min(...distances));
}

// Show one point's counts, and put it in each field but the one that is being typed in.
async function show(point, threshold, typedField, remark = "") {
  const curve = chosen();
  const [tp, fp, alerts] = [curve.tp[point], curve.fp[point], curve.alerts[point]];
  const [positives, negatives] = [curve.tp.at(-1), curve.fp.at(-1)];
  const rule = isFinite(threshold) ? `A score of ${threshold} or ${curve.isLower ? "less" : "more"} gives` : "This gives";
  const texts = {
    summary: `${remark}${rule} ${amount(alerts)} alert${alerts === 1 ? "" : "s"}, ${share(alerts, positives + negatives)} of all rows.`,
    tp: amount(tp), fp: amount(fp), fn: amount(positives - tp), tn: amount(negatives - fp),
    recall: share(tp, positives), precision: share(tp, alerts), fpr: share(fp, negatives),
  };
  for (const place of control.querySelectorAll("[data-show]")) place.textContent = texts[place.dataset.show];
  control.querySelector("[data-show=summary]").classList.toggle("inexact", remark !== "");
  const values = { threshold: isFinite(threshold) ? threshold : "", alerts: Number(alerts.toPrecision(10)), slider: point };
  for (const name in values) if (name !== typedField) field(name).value = values[name];
  const view = await views.get(control.querySelector("figure"));
  view.signal("curve", field("curve").selectedIndex).signal("threshold", threshold).runAsync();
}

function showThreshold(wanted, typedField) {
  const { thresholds, alerts, isLower, isComplete, rounding } = chosen();
  const stored = Math[rounding] ?? Number;
  const isReached = (value) => (isLower ? stored(value) <= stored(wanted) : stored(value) >= stored(wanted));
  const point = Math.max(thresholds.findLastIndex(isReached), 0);
  // The counts are known if no score that the page lacks can lie between this point and the next.
  const isAtAnEnd = point === 0 || point === thresholds.length - 1;
  const isKnown = isComplete || isAtAnEnd || stored(thresholds[point]) === stored(wanted) || alerts[point + 1] === alerts[point];
  if (isKnown) return show(point, wanted, typedField);
  const other = nearest(thresholds, wanted);
  show(other, thresholds[other], typedField, `The page has no counts for ${wanted}, and shows the nearest threshold instead. `);
}

function showAlerts(wanted) {
  const { thresholds, alerts, isComplete } = chosen();
  const point = nearest(alerts, wanted);
  const lacking = isComplete ? "No threshold gives" : "The page has no threshold for";
  const remark = `${lacking} exactly ${wanted.toLocaleString("en")} alerts, so this is the nearest. `;
  show(point, thresholds[point], "alerts", alerts[point] === wanted ? "" : remark);
}

function showCurve() {
  const index = field("curve").selectedIndex;
  control.querySelectorAll(".gains").forEach((table, place) => table.classList.toggle("other", place !== index));
  field("slider").max = chosen().thresholds.length - 1;
  showThreshold(Number(chosen().start));
}

function onNumber(name, act) {
  field(name).addEventListener("input", ({ target }) => {
    if (!isNaN(target.valueAsNumber)) act(target.valueAsNumber);
  });
}

onNumber("threshold", (wanted) => showThreshold(wanted, "threshold"));
onNumber("alerts", showAlerts);
onNumber("slider", (point) => show(point, chosen().thresholds[point], "slider"));
field("curve").addEventListener("change", showCurve);
showCurve();
