export const NOTHING = "–";

export const digits = (number, most = 3) => String(Number(number.toPrecision(most)));
export const count = (number) => number.toLocaleString("en-US");
export const percent = (fraction, most = 3) => `${digits(100 * fraction, most)}%`;
export const inWords = (key) => key.replaceAll("_", " ");
export const withUnit = (name, unit) => (unit ? `${name} (${unit})` : name);

function prefixed(number, prefixes, unit) {
  const [size, prefix] = prefixes.find(([size]) => Number(digits(number)) >= size) ?? prefixes.at(-1);
  return `${digits(number / size)} ${prefix}${unit}`;
}

export function rate(number, unit = "Hz") {
  return prefixed(number, [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""]], unit);
}

export function latency(seconds) {
  if (seconds === null) return NOTHING;
  return seconds === 0 ? "0" : prefixed(seconds, [[1, ""], [1e-3, "m"], [1e-6, "µ"], [1e-9, "n"]], "s");
}

export function uptime(seconds) {
  const parts = [[seconds / 86400, "d"], [(seconds / 3600) % 24, "h"], [(seconds / 60) % 60, "min"], [seconds % 60, "s"]];
  const first = parts.findIndex(([amount, unit]) => amount >= 1 || unit === "s");
  return parts.slice(first, first + 2).map(([amount, unit]) => `${Math.floor(amount)} ${unit}`).join(" ");
}

export const clock = (unixTime) => new Date(1000 * unixTime).toLocaleTimeString("en-GB");
export const day = (unixTime) => new Date(1000 * unixTime).toLocaleDateString("en-GB", { day: "numeric", month: "short" });
export const dayAndClock = (unixTime) => `${day(unixTime)} ${clock(unixTime)}`;
