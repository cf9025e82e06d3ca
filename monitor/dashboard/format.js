const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n @returns {string} */
export function short(n) {
  return compact.format(n < 10 ? Math.round(n * 10) / 10 : n);
}

/** @param {number} n @returns {string} */
export function whole(n) {
  return Math.round(n).toLocaleString("en");
}

/** @param {number} perSecond @returns {string} */
export function rate(perSecond) {
  return `${short(perSecond)}/s`;
}

/** @param {number} share @returns {string} */
export function percent(share) {
  return `${Math.round(100 * share)}%`;
}

/** @param {number} n @returns {string} */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 4);
  return `${Number((n / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} milliseconds @returns {string} */
export function duration(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  if (seconds < 1) return `${Math.round(milliseconds)} ms`;
  if (seconds < 60) return `${Number((milliseconds / 1000).toFixed(seconds < 10 ? 1 : 0))} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m ${seconds % 60}s`;
  if (seconds < 172800) return `${Math.floor(seconds / 3600)}h ${Math.floor(seconds / 60) % 60}m`;
  return `${whole(seconds / 86400)} d`;
}

/** @param {number} time @returns {string} */
export function clock(time) {
  return new Date(time).toLocaleTimeString("en-GB");
}

/** @param {number} time @returns {string} the time in UTC, as event times are shown */
export function instant(time) {
  const date = new Date(time);
  return Number.isNaN(date.getTime()) ? String(time) : date.toISOString().replace("T", " ").replace(/\.\d+Z/, "");
}

/** @param {string} text @param {number} most @returns {string} */
export function clip(text, most) {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

/** @template T @param {T[]} items @param {(item: T) => number} of @returns {number} */
export function sum(items, of) {
  return items.reduce((total, item) => total + of(item), 0);
}
