import { html, svg } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

/** @type {Record<string, string>} */
const tones = {
  RUNNING: "good", COMPLETED: "good", FINISHED: "first", FAILED: "bad", FAILING: "bad",
  CREATED: "warn", RESTARTING: "warn", IN_PROGRESS: "warn",
};

/** @param {string} state @returns {Element} */
export function badge(state) {
  return html("span", { class: `badge ${tones[state] ?? "calm"}` }, state.replace("_", " "));
}

/** @param {string} text @returns {Element} */
export function note(text) {
  return html("span", { class: "muted" }, text);
}

/** @param {string} tone @param {string} text @returns {Element} */
export function legend(tone, text) {
  return html("span", { class: `muted key ${tone}` }, text);
}

/** @param {string} title @param {Child[]} aside @param {...Child} body @returns {Element} */
export function card(title, aside, ...body) {
  return html("section", { class: "card" }, html("div", { class: "row" }, html("h2", { class: "grow" }, title), ...aside), ...body);
}

/** @param {string} label @param {string} figure @param {string} detail @returns {Element} */
export function tile(label, figure, detail) {
  return html("div", { class: "card" }, note(label), html("span", { class: "figure", "data-figure": label }, figure), note(detail));
}

/** @param {string} text @returns {Element} */
export function empty(text) {
  return html("div", { class: "empty" }, text);
}

/**
 * @param {string[]} headings
 * @param {(column: number) => boolean} isNumber
 * @param {Child[][]} rows
 * @returns {Element}
 */
export function table(headings, isNumber, rows) {
  /** @param {string} tag @param {Child[]} cells @returns {Element} */
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell, i) => html(tag, { class: isNumber(i) && "number" }, cell)));
  return html("div", { class: "scroll" }, html("table", {}, html("thead", {}, row("th", headings)), html("tbody", {}, ...rows.map((cells) => row("td", cells)))));
}

/** @param {number} share @param {string} tone @param {string} text @returns {Element} */
export function bar(share, tone, text) {
  return html("span", {},
    svg("svg", { width: 72, height: 9, class: tone },
      svg("rect", { class: "track", width: 64, height: 7, y: 1, rx: 3 }),
      svg("rect", { class: "fill", width: 64 * share, height: 7, y: 1, rx: 3 })),
    text);
}
