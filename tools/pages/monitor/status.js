// The banner, the large figures and the tables.
import { byId, element, fillTable } from "./dom.js";
import { NOTHING, count, dayAndClock, digits, inWords, latency, percent, rate, uptime } from "./format.js";
import { levelOf, showGraph } from "./graph.js";

// How fast a count has grown of late. `of` takes it from a report, and the earlier one may lack it.
function rateOf({ before, seconds, ...now }, of) {
  return seconds > 0 ? Math.max(of(now) - (of(before) ?? 0), 0) / seconds : 0;
}

const lostIn = ({ frames }) => frames.dropped + frames.missing;

export function showBanner({ level, state, reason }) {
  byId("banner").className = level;
  // A screen reader would repeat text that is set again.
  if (byId("state").textContent !== state) byId("state").textContent = state;
  if (byId("reason").textContent !== reason) byId("reason").textContent = reason;
  document.title = `${state} · Sluice`;
}

function showTiles(status) {
  const { source, candidates, ring, latency: total, age, live_fraction: live } = status;
  const tile = (name, figure, detail, level = "") =>
    element("div", `tile ${level}`, element("div", "faint", name), element("strong", "", figure), element("div", "faint", detail));
  const [input, lost] = [rateOf(status, ({ frames }) => frames.offered), rateOf(status, lostIn)];
  const budget = total.budget === null ? "no budget" : `budget ${latency(total.budget)}`;
  byId("tiles").replaceChildren(
    tile("Input", rate(input), rate(input * source.frame_bytes, "B/s")),
    tile("Lost", rate(lost), `${count(lostIn(status))} frames in all`, lost > 0 ? "bad" : ""),
    tile("Triggers", rate(rateOf(status, (report) => report.candidates)), `${count(candidates)} in all`),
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

function showMenus(status) {
  const menus = status.stages.map((stage, number) => ({ ...stage, number })).filter((stage) => stage.lines?.length > 0);
  byId("menu").hidden = menus.length === 0;
  fillTable(byId("lines"), ["line", "fired", "after prescale", "after veto", "rate"],
    menus.flatMap((menu) => menu.lines.map((line, row) => [
      menus.length > 1 ? `${menu.name}.${line.name}` : line.name,
      ...[line.before_prescale, line.after_prescale, line.after_veto].map(count),
      rate(rateOf(status, ({ stages }) => stages[menu.number].lines?.[row]?.after_veto)),
    ])));
}

function showRanks(status) {
  const ranks = status.ranks ?? [];
  const inTrouble = ({ state }) => ["ahead", "behind", "silent", "failed"].includes(state);
  byId("farm").hidden = ranks.length === 0;
  // Among a thousand, those in trouble must be at the top.
  const rows = ranks.toSorted((a, b) => inTrouble(b) - inTrouble(a));
  fillTable(byId("ranks"), ["rank", "host", "device", "state", "rate", "processed", "lost", "late candidates", "p99"],
    rows.map((rank) => [
      String(rank.rank), rank.host, `${rank.device} on ${rank.hardware}`,
      element("span", inTrouble(rank) ? "trouble" : "", rank.error ? `${rank.state}: ${rank.error}` : rank.state),
      rate(rateOf(status, (report) => report.ranks?.[rank.rank].frames.processed)),
      ...[rank.frames.processed, lostIn(rank), rank.late_candidates ?? 0].map(count), latency(rank.p99_us ? rank.p99_us / 1e6 : null),
    ]));
}

function showTotals({ frames, dropped_by: dropped, source_incidents: incidents, sinks, changes, latency: total }) {
  const those = (counts, label) =>
    Object.entries(counts).filter(([, some]) => some > 0).map(([cause, some]) => [`${label}: ${inWords(cause)}`, some]);
  const rows = [
    ["frames offered", frames.offered],
    ["processed", frames.processed],
    ...those(dropped, "dropped"),
    ["never arrived", frames.missing],
    ...those(incidents, "source"),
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
    element("div", "faint", `${status.device} on ${status.hardware} · up ${uptime(status.wall_s)}`));
  showTiles(status);
  showRanks(status);
  showGraph(status, (number) => rateOf(status, ({ stages }) => stages[number].candidates));
  showCandidates(status.latest);
  showMenus(status);
  showTotals(status);
}
