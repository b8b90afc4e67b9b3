// The charts and tables of a sweep's report.
const COLOURS = ["#0b62c4", "#d9730d", "#2b9348", "#9046cf", "#c2185b", "#008b8b", "#7a6200", "#666666"];
const rateName = data.in_hertz ? "background rate" : "background per frame";
const short = (number) => digits(number, 4);
const rateText = data.in_hertz ? (hertz) => rate(hertz) : short;

// Draws each point's interval, and the chart's `guides`: dashed lines at {x} or {y}.
const marks = {
  id: "marks",
  beforeDatasetsDraw({ ctx, chartArea: area, scales, data: { datasets }, config }) {
    const line = (...ends) => {
      ctx.beginPath();
      ctx.moveTo(ends[0], ends[1]);
      ctx.lineTo(ends[2], ends[3]);
      ctx.stroke();
    };
    ctx.save();
    ctx.beginPath();
    ctx.rect(area.left, area.top, area.width, area.height);
    ctx.clip();
    for (const set of datasets) {
      ctx.strokeStyle = set.borderColor + "55";
      for (const { x, low, high } of set.data) {
        const at = scales.x.getPixelForValue(x);
        if (high !== undefined) line(at, scales.y.getPixelForValue(low), at, scales.y.getPixelForValue(high));
      }
    }
    ctx.strokeStyle = ctx.fillStyle = "#444";
    ctx.setLineDash([5, 4]);
    for (const { x, y, label } of config._config.guides) {
      const [left, top] = [x === undefined ? area.left : scales.x.getPixelForValue(x), scales.y.getPixelForValue(y)];
      x === undefined ? line(left, top, area.right, top) : line(left, area.top, left, area.bottom);
      ctx.fillText(label, left + 4, x === undefined ? top - 4 : area.bottom - 6);
    }
    ctx.restore();
  },
};

function axis(text, more = {}) {
  return { title: { display: true, text }, ...more };
}

function rateAxis() {
  const isDecade = (value) => Math.abs(Math.log10(value) - Math.round(Math.log10(value))) < 1e-9;
  const callback = (value, _, ticks) => (isDecade(value) || ticks.length < 12 ? rateText(value) : null);
  return axis(rateName, { type: "logarithmic", suggestedMin: data.target ?? undefined, suggestedMax: data.target ?? undefined, ticks: { callback } });
}

function draw(section, curves, scales, guides) {
  const datasets = curves.map(({ label, points }, index) => ({
    label,
    data: points,
    showLine: true,
    borderWidth: 1.5,
    borderColor: COLOURS[index],
    backgroundColor: COLOURS[index],
    pointRadius: points.map((point) => (point.chosen ? 7 : points.length > 150 ? 0 : 2)),
    pointHitRadius: 4,
  }));
  const plugins = { legend: { display: curves[0].label !== "" }, tooltip: { callbacks: { label: ({ raw }) => raw.tip } } };
  const canvas = add(add(section, "div"), "canvas");
  new Chart(canvas, { type: "scatter", data: { datasets }, options: { animation: false, aspectRatio: 1.6, scales, plugins }, plugins: [marks], guides });
}

function curvesOf(place) {
  return data.curves.map(({ label, points }) => ({
    label,
    points: points
      .map(([value, rate, efficiency, chosen], index) => {
        const tip = `${data.varied}=${value}: ${rateText(rate[0])}` + (efficiency ? `, ${short(100 * efficiency[0])}%` : "");
        return rate[0] > 0 ? { tip, chosen, ...place(value, index, rate, efficiency) } : null;
      })
      .filter(Boolean),
  }));
}

function drawRates() {
  const values = data.curves[0].points.map(([value]) => value);
  const unit = values[0].replace(/^[-+.\de]+\s*/, "");
  const areNumbers = values.every((value) => Number.isFinite(parseFloat(value)) && value.replace(/^[-+.\de]+\s*/, "") === unit);
  const curves = curvesOf((value, index, [y, low, high]) => ({ x: areNumbers ? parseFloat(value) : index, y, low, high }));
  for (const { points } of curves) points.sort((a, b) => a.x - b.x);
  const x = areNumbers
    ? axis(data.varied + (unit && ` (${unit})`))
    : axis(data.varied, { ticks: { stepSize: 1, callback: (index) => values[index] } });
  const section = addSection("rate", `Rate against ${data.varied}`);
  draw(section, curves, { x, y: rateAxis() }, data.target ? [{ y: data.target, label: "target" }] : []);
  add(section, "p", "Bars are 68% intervals, and the large dot is the choice. Settings that passed no background are not drawn.");
  if (data.all_curves > curves.length) add(section, "p", `These are ${curves.length} of the ${data.all_curves} curves in results.csv.`);
}

function drawEfficiencies() {
  const curves = curvesOf((value, index, [x], [y, low, high]) => ({ x, y, low, high }));
  const scales = { x: rateAxis(), y: axis("signal efficiency", { suggestedMax: 1 }) };
  draw(addSection("efficiency", "Efficiency against rate"), curves, scales, data.target ? [{ x: data.target, label: "target" }] : []);
}

function drawTurnOns() {
  const curves = data.turn_ons.map(({ label, bins }) => ({
    label,
    points: bins.map(([x, [y, low, high]]) => ({ x, y, low, high, tip: `${short(x)}: ${short(100 * y)}%` })),
  }));
  const { at50, at95 } = data.turn_ons[0];
  const guides = [{ x: at50, label: "50%" }, { x: at95, label: "95%" }].filter(({ x }) => x !== null);
  const section = addSection("turn-on", "Turn-on curves");
  draw(section, curves, { x: axis(data.quantity), y: axis("signal efficiency", { min: 0, max: 1.05, ticks: { includeBounds: false } }) }, guides);
  const place = (at) => (at === null ? "not crossed" : short(at));
  fillTable(add(section, "table"), ["", "50% at", "95% at"], data.turn_ons.map((curve) => [curve.label, place(curve.at50), place(curve.at95)]));
}

function drawOverlaps({ name, lines, both }, index) {
  const section = addSection(`overlaps-${index}`, `Overlaps between the lines of ${name}`);
  const table = add(section, "table");
  fillTable(table, ["", ...lines], lines.map((line, row) => [line, ...both[row]]));
  both.forEach((counts, row) => {
    counts.forEach((count, column) => {
      table.rows[row + 1].cells[column + 1].style.background = `rgba(11, 98, 196, ${(0.4 * count) / Math.max(counts[row], 1)})`;
    });
  });
  add(section, "p", `Background frames accepted with both lines, at ${data.shown}. Shading is the share of the row's own count.`);
}

drawRates();
if (data.curves[0].points[0][2]) drawEfficiencies();
if (data.turn_ons.length) drawTurnOns();
data.menus.forEach(drawOverlaps);
