// Everything from the run enters the page here, as text and never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

export function fillTable(table, heading, rows) {
  const row = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  table.replaceChildren(...(heading ? [row("th", heading)] : []), ...rows.map((cells) => row("td", cells)));
}

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export function styleCharts() {
  const page = getComputedStyle(document.documentElement);
  Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, parsing: false, locale: "en-US" });
  Object.assign(Chart.defaults, { color: colour("faint"), borderColor: colour("rule") });
  Object.assign(Chart.defaults.font, { family: page.fontFamily, size: Math.round(0.85 * parseFloat(page.fontSize)) });
  Chart.defaults.plugins.legend.display = false;
  Chart.defaults.elements.point.radius = 0;
  Chart.defaults.elements.line.borderWidth = 1.5;
  Chart.defaults.elements.line.borderJoinStyle = "round";
  Chart.defaults.scale.ticks.maxRotation = 0;
}
