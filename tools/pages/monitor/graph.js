// The stages, one to a row, with their connections drawn beside them.
import { byId, element } from "./dom.js";
import { latency, rate } from "./format.js";

// In the drawing, a row is a square of this size.
const ROW = 40;
const NODE_X = 28;
// The share of a bar that lies within the budget.
const BUDGET_SHARE = 0.8;

export function levelOf({ p99, budget }) {
  if (budget === null || p99 === null) return "";
  return p99 > budget ? "warning" : "good";
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

function connections(stages) {
  const rowOf = new Map([["source", 0], ...stages.map((stage, index) => [stage.name, index + 1])]);
  const middle = (row) => (row + 0.5) * ROW;
  const edge = (from, to) => {
    const bend = NODE_X - Math.min(12 * (Math.abs(to - from) - 1) + (to - from === 1 ? 0 : 8), 34);
    return shape("path", { d: `M${NODE_X} ${middle(from)}C${bend} ${middle(from)} ${bend} ${middle(to)} ${NODE_X} ${middle(to)}` });
  };
  const node = (row, level) => shape("circle", { cx: NODE_X, cy: middle(row), r: 6, class: level });
  const drawing = shape("svg", { viewBox: `0 0 ${ROW} ${middle(stages.length + 0.5)}` });
  stages.forEach((stage, index) => {
    for (const input of stage.reads.filter((name) => rowOf.has(name))) drawing.append(edge(rowOf.get(input), index + 1));
  });
  drawing.append(node(0, ""), ...stages.map((stage, index) => node(index + 1, stage.skipped ? "inactive" : levelOf(stage.latency))));
  return drawing;
}

function twoLines(className, upper, lower) {
  const lines = element("div", className, element("div", "", upper), element("div", "faint", lower));
  lines.title = `${upper}\n${lower}`;
  return lines;
}

// Bars without a budget share one scale, which ends at `slowest`.
function bar({ p50, p99, budget }, slowest) {
  const whole = budget === null ? slowest : budget / BUDGET_SHARE;
  const part = (className, property, seconds) => {
    const span = element("span", className);
    span.style[property] = `${100 * Math.min(seconds / whole || 0, 1)}%`;
    return span;
  };
  const marks = budget === null ? [] : [part("budget", "left", budget)];
  return element("div", "bar", part("p99", "width", p99), part("p50", "width", p50), ...marks);
}

function timedRow(className, name, detail, timing, slowest) {
  const budget = timing.budget === null ? "no budget" : `of ${latency(timing.budget)}`;
  return element("div", `stage ${className} ${levelOf(timing)}`, twoLines("", name, detail), bar(timing, slowest),
    twoLines("figure", latency(timing.p99), budget));
}

function stageRow(stage, hertz, slowest) {
  if (stage.skipped) return element("div", "stage", twoLines("wide", stage.name, `skipped: ${stage.skipped}`));
  const details = [stage.type, stage.device];
  if ("candidates" in stage) details.push(rate(hertz));
  if (stage.fused_with.length > 0) details.push(`fused with ${stage.fused_with.join(", ")}`);
  return timedRow("", stage.name, details.join(" · "), stage.latency, slowest);
}

export function showGraph({ source, stages, latency: total }, rateOfStage) {
  const slowest = Math.max(total.p99, ...stages.map((stage) => stage.latency.p99));
  byId("graph").replaceChildren(
    connections(stages),
    element("div", "stage", twoLines("wide", `${source.type} ${source.origin}`, source.stream)),
    ...stages.map((stage, number) => stageRow(stage, rateOfStage(number), slowest)),
    timedRow("total", "end to end", "arrival to publication", total, slowest),
  );
}
