// The cutout around each candidate, drawn as the monitor draws its picture.
styleCharts();

// Its values come row by row, and a picture's go column by column.
function pictureOf({ kind, values, columns, column, row, across, up }) {
  const rows = values.length / columns;
  const byColumn = values.map((_value, index) => values[(index % rows) * columns + Math.floor(index / rows)]);
  const mark = { stage: "", x: (column + 0.5) / columns, y: row === null ? null : (row + 0.5) / rows, track: [] };
  const places = Array.from({ length: columns }, (_, index) => index / columns);
  const picture = { x: across, columns: places, rows, values: byColumn, marks: column === null ? [] : [mark] };
  if (kind !== "trace") return { ...picture, kind: "map", y: up };
  return { ...picture, kind, y: { name: up.name, from: -0.5, to: rows - 0.5 }, lows: byColumn, unit: "counts" };
}

// The sum of the bands.
function profileOf(cutout) {
  const sums = Array(cutout.columns).fill(null);
  cutout.values.forEach((value, index) => value !== null && (sums[index % cutout.columns] += value));
  return { ...pictureOf({ ...cutout, kind: "trace", values: sums }), unit: "sum" };
}

data.forEach((cutout, index) => {
  const section = addSection(`candidate-${index}`, cutout.title);
  section.dataset.kind = cutout.kind;
  const addPicture = (className) => makePicture(add(section.appendChild(element("div", className)), "canvas"));
  if (cutout.kind === "dedispersed waterfall") addPicture("picture profile")(profileOf(cutout));
  addPicture("picture")(pictureOf(cutout));
  add(section, "p", cutout.values.some((value) => value !== null) ? cutout.candidate : "The input has no frames here.");
});
