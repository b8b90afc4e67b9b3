// Rates, latency and ring fill over time.
import { byId, colour, element } from "./dom.js";
import { clock, day, dayAndClock, latency, percent, rate } from "./format.js";

const TRENDS = [
  { id: "input", name: "Input", colour: "data", format: rate, of: (step) => step.offered / step.seconds },
  { id: "lost", name: "Dropped or missing", colour: "bad", format: rate, of: (step) => (step.dropped + step.missing) / step.seconds },
  { id: "triggers", name: "Triggers", colour: "mark", format: rate, of: (step) => step.candidates / step.seconds },
  { id: "latency", name: "Block latency, p99", colour: "data", format: latency, of: (step) => step.p99 },
  { id: "ring", name: "Ring fill", colour: "data", format: percent, of: (step) => step.ring_fill, top: 1 },
];
// In seconds.
const TICK_STEPS = [5, 15, 30, 60, 120, 300, 900, 1800, 3600, 10800, 21600, 43200, 86400, 259200, 604800, 1209600];

// At round local times.
function placeTimeTicks(scale) {
  const step = TICK_STEPS.find((size) => scale.max - scale.min <= 3 * size) ?? TICK_STEPS.at(-1);
  const zone = 60 * new Date().getTimezoneOffset();
  const label = step >= 86400 ? day : (time) => clock(time).slice(0, step >= 60 ? 5 : 8);
  scale.ticks = [];
  for (let value = Math.ceil((scale.min - zone) / step) * step + zone; value <= scale.max; value += step)
    scale.ticks.push({ value, text: label(value) });
}

function makeChart(trend) {
  const canvas = element("canvas");
  canvas.id = `trend-${trend.id}`;
  byId("charts").append(element("div", "", element("h3", "faint", trend.name), element("div", "plot", canvas)));
  const line = colour(trend.colour);
  return new Chart(canvas, {
    type: "line",
    data: {
      datasets: [
        { data: [], borderColor: line, backgroundColor: `${line}22`, fill: true, stepped: "after" },
        { data: [], borderColor: colour("text"), borderDash: [4, 4], borderWidth: 1 },
      ],
    },
    options: {
      interaction: { mode: "nearest", axis: "x", intersect: false },
      plugins: {
        tooltip: { callbacks: { title: ([item]) => dayAndClock(item.raw.x), label: (item) => trend.format(item.raw.y) } },
      },
      scales: {
        x: {
          type: "linear",
          bounds: "data",
          afterBuildTicks: placeTimeTicks,
          ticks: { callback: (_value, index, ticks) => ticks[index].text },
        },
        y: { min: 0, max: trend.top, ticks: { maxTicksLimit: 4, callback: (value) => trend.format(value) } },
      },
    },
  });
}

export function makeTrends() {
  const charts = TRENDS.map(makeChart);
  return (steps, budget) => {
    if (steps.length === 0) return;
    const start = steps[0].end - steps[0].seconds;
    TRENDS.forEach((trend, index) => {
      const [line, limit] = charts[index].data.datasets;
      line.data = [{ x: start, y: trend.of(steps[0]) }, ...steps.map((step) => ({ x: step.end, y: trend.of(step) }))];
      const limited = trend.id === "latency" && budget !== null;
      limit.data = limited ? [start, steps.at(-1).end].map((x) => ({ x, y: budget })) : [];
      charts[index].update();
    });
  };
}
