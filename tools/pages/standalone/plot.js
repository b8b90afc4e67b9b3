"use strict";

const [WIDTH, HEIGHT] = [1120, 680];
const AREA = { left: 130, top: 16, width: 970, height: 590 };
const LINES = ["#0b62c4", "#d9730d", "#2a9447", "#8e44d0", "#c2185b", "#00838f", "#795548", "#546e7a"];
const RAMP = [[20, 16, 70], [45, 90, 145], [35, 160, 135], [130, 210, 80], [253, 231, 37]];

function colourOf(share) {
  const place = Math.min(Math.max(share, 0), 0.9999) * (RAMP.length - 1);
  const [low, high] = [RAMP[Math.floor(place)], RAMP[Math.floor(place) + 1]];
  return `rgb(${low.map((part, index) => Math.round(part + (high[index] - part) * (place % 1)))})`;
}

function rangeOf(values) {
  const known = values.filter((value) => value !== null);
  const [low, high] = [known.reduce((a, b) => Math.min(a, b), Infinity), known.reduce((a, b) => Math.max(a, b), -Infinity)];
  return high > low ? [low, high] : [(known[0] ?? 0) - 1, (known[0] ?? 0) + 1];
}

function drawAxes(pen, area, across, up) {
  const text = ({ from, to }, share) => {
    const digits = Math.min(Math.max(Math.ceil(2 - Math.log10(Math.abs(to - from) || 1)), 0), 12);
    return (from + (to - from) * share).toFixed(digits);
  };
  pen.fillStyle = pen.strokeStyle = "#444";
  pen.lineWidth = 1;
  pen.font = "20px system-ui";
  pen.strokeRect(area.left, area.top, area.width, area.height);
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    pen.textAlign = share === 1 ? "right" : "center";
    pen.fillText(text(across, share), area.left + share * area.width, area.top + area.height + 26);
    pen.textAlign = "right";
    pen.fillText(text(up, share), area.left - 8, area.top + (1 - share) * area.height + 7, area.left - 36);
  }
  pen.textAlign = "center";
  pen.fillText(across.name, area.left + area.width / 2, HEIGHT - 14);
  pen.rotate(-Math.PI / 2);
  pen.fillText(up.name, -area.top - area.height / 2, 18);
  pen.resetTransform();
}

// One line for each row.
function drawTrace(pen, area, values, columns = values.length, rowName = "") {
  const [low, high] = rangeOf(values);
  pen.lineWidth = 2;
  pen.font = "20px system-ui";
  for (let row = 0; row * columns < values.length; ++row) {
    const line = values.slice(row * columns, (row + 1) * columns);
    pen.fillStyle = pen.strokeStyle = LINES[row];
    pen.beginPath();
    line.forEach((value, index) => {
      const point = [area.left + ((index + 0.5) / columns) * area.width, area.top + ((high - value) / (high - low)) * area.height];
      if (value !== null) line[index - 1] === null ? pen.moveTo(...point) : pen.lineTo(...point);
    });
    pen.stroke();
    if (columns < values.length) pen.fillText(`${rowName} ${row}`, area.left + area.width - 150, area.top + 28 * (row + 1));
  }
  return { name: "counts", from: low, to: high };
}

function drawCells(pen, area, { values, columns }) {
  const [low, high] = rangeOf(values);
  const [width, height] = [area.width / columns, (area.height * columns) / values.length];
  values.forEach((value, index) => {
    pen.fillStyle = value === null ? "#ccc" : colourOf((value - low) / (high - low));
    const top = area.top + area.height - (Math.floor(index / columns) + 1) * height;
    pen.fillRect(Math.floor(area.left + (index % columns) * width), Math.floor(top), Math.ceil(width), Math.ceil(height));
  });
}

function columnSums({ values, columns }) {
  const sums = Array(columns).fill(null);
  values.forEach((value, index) => value !== null && (sums[index % columns] += value));
  return sums;
}

function drawMark(pen, area, { values, columns, column, row }) {
  if (column === null) return;
  const x = area.left + ((column + 0.5) / columns) * area.width;
  pen.strokeStyle = "#ff3b30";
  pen.lineWidth = 3;
  pen.beginPath();
  if (row === null) {
    for (const y of [area.top, area.top + area.height - 24]) pen.rect(x, y, 0, 24);
  } else {
    pen.arc(x, area.top + area.height * (1 - ((row + 0.5) * columns) / values.length), 34, 0, 2 * Math.PI);
  }
  pen.stroke();
}

data.forEach((picture, index) => {
  const section = addSection(`candidate-${index}`, picture.title);
  section.dataset.kind = picture.kind;
  const canvas = Object.assign(add(section, "canvas"), { width: WIDTH, height: HEIGHT, className: "picture" });
  const pen = canvas.getContext("2d");
  const hasProfile = picture.kind === "dedispersed waterfall";
  const area = hasProfile ? { ...AREA, top: AREA.top + 140, height: AREA.height - 140 } : AREA;
  if (hasProfile) drawTrace(pen, { ...AREA, height: 125 }, columnSums(picture));
  const isTrace = picture.kind === "trace";
  if (!isTrace) drawCells(pen, area, picture);
  drawAxes(pen, area, picture.across, isTrace ? drawTrace(pen, area, picture.values, picture.columns, picture.up.name) : picture.up);
  drawMark(pen, area, picture);
  add(section, "p", picture.values.some((value) => value !== null) ? picture.candidate : "The input has no frames here.");
});
