// The banner, the large figures and the tables.
import { byId, element, fillTable } from "./dom.js";
import { NOTHING, count, dayAndClock, digits, inWords, latency, percent, rate, uptime } from "./format.js";
import { levelOf, showGraph } from "./graph.js";

export function showBanner({ level, state, reason }) {
  byId("banner").className = level;
  // A screen reader would repeat text that is set again.
  if (byId("state").textContent !== state) byId("state").textContent = state;
  if (byId("reason").textContent !== reason) byId("reason").textContent = reason;
  document.title = `${state} · Sluice`;
}

function showTiles({ rates, source, frames, published, ring, latency: total, age, live_fraction: live }) {
  const tile = (name, figure, detail, level = "") =>
    element("div", `tile ${level}`, element("div", "faint", name), element("strong", "", figure), element("div", "faint", detail));
  const lost = Object.values(frames.dropped).reduce((sum, some) => sum + some, frames.missing);
  const budget = total.budget === null ? "no budget" : `budget ${latency(total.budget)}`;
  byId("tiles").replaceChildren(
    tile("Input", rate(rates.input), rate(rates.input * source.frame_bytes, "B/s")),
    tile("Lost", rate(rates.lost), `${count(lost)} frames in all`, rates.lost > 0 ? "bad" : ""),
    tile("Triggers", rate(rates.triggers), `${count(published)} in all`),
    tile("Candidate age, p99", latency(age.p99), "from arrival to publication"),
    tile("Block latency, p99", latency(total.p99), budget, levelOf(total) === "warning" ? "warning" : ""),
    tile("Ring", percent(ring.filled / ring.slots, 2), `${ring.filled} of ${ring.slots} blocks`),
    // Rounded down, so that only a run with no dead time reads 100%.
    tile("Live", percent(Math.floor(1e4 * live) / 1e4, 4), "since the start"),
  );
}

// Numbers become text, and whole ones keep all their 64 bits where the browser gives their source.
function parseCandidate(line) {
  return JSON.parse(line, (_key, value, { source } = {}) => {
    if (typeof value !== "number") return value;
    if (/^-?\d+$/.test(source ?? value)) return source ?? String(value);
    return digits(value, Math.abs(value) < 1e3 ? 5 : 11);
  });
}

// Kept between updates, so that columns stay where they are.
const columnOrder = new Set();

function showCandidates(candidates) {
  const rows = candidates.toReversed().map(({ when, age, line }) => {
    const { stage, index, coord = {}, ...fields } = parseCandidate(line);
    const [[time, frame], ...others] = Object.entries(index);
    const places = others.map(([axis, place]) => [axis, Object.hasOwn(coord, axis) ? coord[axis] : place]);
    const instant = Object.hasOwn(coord, time) ? [[time, coord[time]]] : [];
    return { fixed: [dayAndClock(when), latency(age), stage, frame], rest: new Map([...instant, ...places, ...Object.entries(fields)]) };
  });
  for (const { rest } of rows) for (const name of rest.keys()) columnOrder.add(name);
  const names = [...columnOrder].filter((name) => rows.some(({ rest }) => rest.has(name)));
  fillTable(byId("candidates"), rows.length > 0 ? ["published", "age", "stage", "frame", ...names] : ["none yet"],
    rows.map(({ fixed, rest }) => [...fixed, ...names.map((name) => String(rest.get(name) ?? NOTHING))]));
}

function showMenus(stages) {
  const menus = stages.filter((stage) => stage.lines.length > 0);
  byId("menu").hidden = menus.length === 0;
  fillTable(byId("lines"), ["line", "fired", "after prescale", "after veto", "rate"],
    menus.flatMap((menu) => menu.lines.map((line) => [
      menus.length > 1 ? `${menu.name}.${line.name}` : line.name,
      ...[line.before_prescale, line.after_prescale, line.after_veto].map(count),
      rate(line.rate),
    ])));
}

function showRanks(ranks) {
  const inTrouble = ({ state }) => ["ahead", "behind", "silent", "failed"].includes(state);
  byId("farm").hidden = ranks.length === 0;
  // Among a thousand, those in trouble must be at the top.
  const rows = ranks.map((rank, number) => ({ ...rank, number })).toSorted((a, b) => inTrouble(b) - inTrouble(a));
  fillTable(byId("ranks"), ["rank", "host", "device", "state", "rate", "processed", "lost", "late candidates", "p99"],
    rows.map((rank) => [
      String(rank.number), rank.host, rank.device,
      element("span", inTrouble(rank) ? "trouble" : "", rank.error ? `${rank.state}: ${rank.error}` : rank.state),
      rate(rank.rate), ...[rank.processed, rank.lost, rank.late].map(count), latency(rank.p99),
    ]));
}

function showTotals({ frames, source, sinks, changes, latency: total }) {
  const those = (counts, label) =>
    Object.entries(counts).filter(([, some]) => some > 0).map(([cause, some]) => [`${label}: ${inWords(cause)}`, some]);
  const rows = [
    ["frames offered", frames.offered],
    ["processed", frames.processed],
    ...those(frames.dropped, "dropped"),
    ["never arrived", frames.missing],
    ...those(source.incidents, "source"),
    ...(total.budget === null ? [] : [["blocks over budget", total.misses]]),
    ...sinks.flatMap(({ destination, delivered, undelivered }) => [
      [`delivered to ${destination === "-" ? "standard output" : destination}`, delivered],
      ...those(undelivered, "undelivered"),
    ]),
  ];
  fillTable(byId("totals"), null, rows.map(([label, some]) => [label, count(some)]));
  byId("changes").replaceChildren(...changes.toReversed().map((change) => element("li", "faint", change)));
}

export function showStatus(status) {
  showBanner(status.health);
  byId("identity").replaceChildren(element("div", "", status.pipeline),
    element("div", "faint", `${status.device} · up ${uptime(status.uptime)}`));
  showTiles(status);
  showRanks(status.ranks);
  showGraph(status);
  showCandidates(status.candidates);
  showMenus(status.stages);
  showTotals(status);
}
