// The tower map, waterfall or trace, with its candidates. Chart.js draws the axes and the traces.
import { colour } from "./dom.js";
import { digits, percent, withUnit } from "./format.js";

// Dark to bright, with nothing like the colour of a mark.
const SHADES = [[12, 18, 32], [24, 62, 104], [30, 128, 144], [118, 200, 120], [255, 244, 150]];
const NO_DATA = [70, 70, 70];
const TRACE_COLOURS = ["#6cb6ff", "#f2c14e", "#56c991", "#ff9966", "#b39dff", "#5fd7d7", "#d0d770", "#e3e9f0"];
const WATERFALL_RANGE = [-2, 6];
const KEY_WIDTH = 64;
const AXIS_WIDTH = 76; // so that pictures line up one above another
const MARK_RADIUS = 15;
const MOST_LABELS = 8;

const along = (side, place) => side.from + place * (side.to - side.from);

function shade(fraction) {
  const place = Math.min(Math.max(fraction, 0), 1) * (SHADES.length - 1);
  const below = Math.min(Math.floor(place), SHADES.length - 2);
  return SHADES[below].map((part, index) => part + (place - below) * (SHADES[below + 1][index] - part));
}

function rangeOf({ kind, values }) {
  if (kind === "waterfall") return WATERFALL_RANGE;
  const known = values.filter((value) => value !== null);
  const [low, high] = known.length > 0 ? [Math.min(...known), Math.max(...known)] : [0, 0];
  return [low, high > low ? high : low + 1];
}

// One pixel for each value, with row 0 at the top.
function imageOf({ columns, rows, values }, [low, high]) {
  const pixels = new ImageData(columns.length, rows);
  values.forEach((value, index) => {
    const pixel = (index % rows) * columns.length + Math.floor(index / rows);
    pixels.data.set([...(value === null ? NO_DATA : shade((value - low) / (high - low))), 255], 4 * pixel);
  });
  const image = new OffscreenCanvas(columns.length, rows);
  image.getContext("2d").putImageData(pixels, 0, 0);
  return image;
}

function drawImage({ ctx, scales }, picture, image) {
  const edges = [...picture.columns, 1].map((place) => Math.round(scales.x.getPixelForValue(along(picture.x, place))));
  const [first, last] = [picture.y.from, picture.y.to].map((value) => scales.y.getPixelForValue(value));
  ctx.save();
  ctx.imageSmoothingEnabled = false;
  ctx.transform(1, 0, 0, last - first, 0, first);
  picture.columns.forEach((_place, column) => {
    ctx.drawImage(image, column, 0, 1, picture.rows, edges[column], 0, edges[column + 1] - edges[column], 1);
  });
  ctx.restore();
}

function drawKey({ ctx, chartArea: { top, bottom, right } }, [low, high]) {
  const gradient = ctx.createLinearGradient(0, bottom, 0, top);
  SHADES.forEach((parts, index) => gradient.addColorStop(index / (SHADES.length - 1), `rgb(${parts})`));
  ctx.save();
  ctx.fillStyle = gradient;
  ctx.fillRect(right + 8, top, 8, bottom - top);
  ctx.fillStyle = colour("faint");
  ctx.font = Chart.helpers.toFont(Chart.defaults.font).string;
  ctx.fillText(digits(high), right + 20, top + 10, KEY_WIDTH - 20);
  ctx.fillText(digits(low), right + 20, bottom, KEY_WIDTH - 20);
  ctx.restore();
}

// A ring where it has a place on both sides, else a pointer at the edge with a line or its dispersed track.
function drawMarks({ ctx, scales, chartArea: area }, picture) {
  const toX = (place) => scales.x.getPixelForValue(along(picture.x, place));
  const toY = (place) => scales.y.getPixelForValue(along(picture.y, place));
  const dashed = (points) => {
    ctx.save();
    ctx.beginPath();
    ctx.rect(area.left, area.top, area.width, area.height);
    ctx.clip();
    ctx.lineWidth = 1;
    ctx.setLineDash([3, 6]);
    ctx.beginPath();
    for (const [x, y] of points) ctx.lineTo(x, y);
    ctx.stroke();
    ctx.restore();
  };
  const few = picture.marks.length <= MOST_LABELS;
  const labelled = [];
  const label = (text, x, y) => {
    const width = Math.min(ctx.measureText(text).width, 120);
    if (!few || labelled.some((box) => Math.abs(box.y - y) < 14 && x < box.x + box.width && box.x < x + width)) return;
    labelled.push({ x, y, width });
    ctx.fillText(text, x, y, width);
  };
  const mark = colour("mark");
  ctx.save();
  ctx.font = Chart.helpers.toFont(Chart.defaults.font).string;
  ctx.strokeStyle = mark;
  ctx.lineWidth = 2.5;
  for (const { stage, x, y, track } of picture.marks) {
    const hasY = y !== null && picture.kind !== "trace";
    ctx.fillStyle = colour("text");
    ctx.beginPath();
    if (x !== null && hasY) {
      ctx.arc(toX(x), toY(y), MARK_RADIUS, 0, 2 * Math.PI);
      ctx.stroke();
      label(stage, toX(x) + MARK_RADIUS + 5, toY(y) + 4);
    } else if (x !== null) {
      label(stage, toX(x) + 10, area.top - 4);
      ctx.fillStyle = mark;
      for (const [dx, dy] of [[0, 0], [-6, -12], [6, -12]]) ctx.lineTo(toX(x) + dx, area.top + dy);
      ctx.fill();
      if (track.length > 0) dashed(track.map(([time, band]) => [toX(time), toY(band)]));
      else if (few) dashed([[toX(x), area.top], [toX(x), area.bottom]]);
    } else if (hasY) {
      dashed([[area.left, toY(y)], [area.right, toY(y)]]);
    }
  }
  ctx.restore();
}

// Each column is drawn from its lowest sample to its highest, so that no pulse falls between two.
function tracesOf({ x, y, columns, rows, values, lows }) {
  const middles = columns.map((place, column) => along(x, (place + (columns[column + 1] ?? 1)) / 2));
  return Array.from({ length: rows }, (_, row) => ({
    label: `${y.name} ${digits(along(y, (row + 0.5) / rows), 6)}`,
    borderColor: TRACE_COLOURS[row],
    backgroundColor: TRACE_COLOURS[row],
    data: middles.flatMap((middle, column) => [lows, values].map((ends) => ({ x: middle, y: ends[column * rows + row] }))),
  }));
}

export function captionOf(picture) {
  if (picture === null) return "waiting for frames";
  const { kind, reason, rolling, frame, coverage, unit, marks } = picture;
  if (kind === "none") return `no picture: ${reason}`;
  const parts = [rolling ? `up to frame ${frame}` : `frame ${frame}`];
  if (kind === "map") parts.push(unit);
  if (kind === "waterfall") parts.push("deviations from each band's median");
  if (coverage < 0.95) parts.push(`samples ${percent(coverage, 2)} of the frames`);
  const placed = marks.filter(({ x, y }) => x !== null || y !== null);
  const acceptors = new Set(marks.filter((mark) => !placed.includes(mark)).map(({ stage }) => stage));
  if (acceptors.size > 0) parts.push(`accepted by ${[...acceptors].join(", ")}`);
  if (placed.length > 0 || acceptors.size === 0) parts.push(`${placed.length} marked`);
  return parts.join(" · ");
}

function scaleOf(side) {
  return {
    type: "linear",
    min: Math.min(side.from, side.to),
    max: Math.max(side.from, side.to),
    title: { display: true, text: withUnit(side.name, side.unit) },
    ticks: { includeBounds: false, maxTicksLimit: 9 },
  };
}

export function makePicture(canvas) {
  let shown = {};
  const overlay = {
    id: "overlay",
    afterDraw(chart) {
      if (shown.image) drawImage(chart, shown.picture, shown.image);
      if (shown.image) drawKey(chart, shown.range);
      if (shown.picture) drawMarks(chart, shown.picture);
    },
  };
  const chart = new Chart(canvas, { type: "line", data: { datasets: [] }, options: { events: [] }, plugins: [overlay] });

  return (picture) => {
    if (picture === null || picture.kind === "none") {
      shown = {};
      chart.data.datasets = [];
      chart.options.scales = { x: { display: false }, y: { display: false } };
    } else {
      const isTrace = picture.kind === "trace";
      const range = isTrace ? null : rangeOf(picture);
      shown = { picture, range, image: isTrace ? null : imageOf(picture, range) };
      chart.data.datasets = isTrace ? tracesOf(picture) : [];
      const levels = { type: "linear", grace: "5%", title: { display: true, text: picture.unit } };
      const widen = (scale) => (scale.width = Math.max(scale.width, AXIS_WIDTH));
      chart.options.scales = { x: scaleOf(picture.x), y: { ...(isTrace ? levels : scaleOf(picture.y)), afterFit: widen } };
      chart.options.layout.padding = { top: 18, right: KEY_WIDTH };
    }
    chart.options.plugins.legend = { display: chart.data.datasets.length > 1, position: "bottom", labels: { boxWidth: 12 } };
    chart.update();
  };
}
