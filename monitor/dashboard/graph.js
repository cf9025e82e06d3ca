import { html, svg } from "./dom.js";
import { clip, percent, rate, short, sum } from "./format.js";
import { card, legend } from "./parts.js";

/** @typedef {import("./types.js").Chain} Chain */
/** @typedef {import("./types.js").Job} Job */
/** @typedef {import("./types.js").Operator} Operator */
/** @typedef {{chain: Chain, x: number, y: number, height: number}} Box */

const boxWidth = 232, gapX = 92, gapY = 20, margin = 18, headHeight = 34, lineHeight = 22, footHeight = 34;

/** @param {Operator} operator @returns {string} */
export function titleOf(operator) {
  return `${operator.kind} ${operator.name}`.trim();
}

/**
 * Puts each chain in the column after its inputs, and a source just before its readers. The edges that close a loop lead from later chains, and do not count.
 * @param {Chain[]} chains
 * @returns {{boxes: Box[], width: number, height: number}}
 */
function layOut(chains) {
  /** @type {Map<number, number>} */
  const columnOf = new Map();
  /** @type {Box[][]} */
  const columns = [];
  for (const chain of chains) {
    columnOf.set(chain.id, Math.max(0, ...chain.inputs.map((input) => (columnOf.get(input.chain) ?? -1) + 1)));
  }
  for (const chain of chains) {
    const readers = chains.filter(({ id, inputs }) => id > chain.id && inputs.some((input) => input.chain === chain.id));
    const before = readers.length > 0 && chain.inputs.length === 0 && Math.min(...readers.map(({ id }) => (columnOf.get(id) ?? 1) - 1));
    const column = before || (columnOf.get(chain.id) ?? 0);
    const height = headHeight + lineHeight * chain.operators.length + footHeight;
    (columns[column] ??= []).push({ chain, x: margin + column * (boxWidth + gapX), y: 0, height });
  }
  const heights = columns.map((boxes) => sum(boxes, (box) => box.height + gapY) - gapY);
  const tallest = Math.max(...heights);
  columns.forEach((boxes, i) => {
    let y = margin + (tallest - heights[i]) / 2;
    for (const box of boxes) {
      box.y = y;
      y += box.height + gapY;
    }
  });
  return { boxes: columns.flat(), width: columns.length * (boxWidth + gapX) - gapX + 2 * margin, height: tallest + 2 * margin };
}

/** @param {Chain} chain @param {boolean} running @returns {{tone: string, text: string, share: number}} */
function loadOf(chain, running) {
  const busy = Math.max(...chain.tasks.map((task) => task.busy));
  const backpressured = Math.max(...chain.tasks.map((task) => task.backpressured));
  if (!running) return { tone: "calm", text: "not running", share: 0 };
  if (backpressured > 0.1) return { tone: "warn", text: `backpressured ${percent(backpressured)}`, share: backpressured };
  return { tone: busy >= 0.9 ? "bad" : "first", text: `busy ${percent(busy)}`, share: busy };
}

/** @param {Operator} operator @param {boolean} running @returns {string} its rate, or else its total */
function flowOf({ kind, subtasks }, running) {
  if (running) return rate(sum(subtasks, (s) => (kind === "Sink" ? s.inRate : s.outRate)));
  return short(sum(subtasks, (s) => (kind === "Sink" ? s.rowsIn : s.rowsOut)));
}

/** @param {Box} box @param {boolean} running @param {boolean} selected @returns {Element} */
function drawChain({ chain, x, y, height }, running, selected) {
  const { tone, text, share } = loadOf(chain, running);
  const right = { x: boxWidth - 14, "text-anchor": "end" };
  return svg("g", { class: `chain ${tone}${selected ? " selected" : ""}`, transform: `translate(${x} ${y})`, "data-chain": chain.id, tabindex: 0, role: "button" },
    svg("rect", { class: "box", width: boxWidth, height, rx: 10 }),
    svg("text", { class: "small", x: 14, y: 22 }, `Chain ${chain.id}`),
    svg("text", { class: "small", ...right, y: 22 }, `× ${chain.tasks.length}`),
    ...chain.operators.map((operator, i) => svg("g", { transform: `translate(0 ${headHeight + 11 + lineHeight * i})` },
      svg("title", {}, `${titleOf(operator)}\n${operator.detail}`),
      svg("text", { class: "strong", x: 14 }, clip(titleOf(operator), 21)),
      svg("text", { class: "small", ...right }, flowOf(operator, running)))),
    svg("rect", { class: "track", x: 14, y: height - 20, width: 70, height: 6, rx: 3 }),
    svg("rect", { class: "fill", x: 14, y: height - 20, width: 70 * share, height: 6, rx: 3 }),
    svg("text", { class: "toned", ...right, y: height - 13 }, text));
}

/** @param {Box} to @param {Box[]} boxes @param {boolean} running @returns {Element[]} */
function drawInputs(to, boxes, running) {
  return to.chain.inputs.flatMap((input, i) => {
    const from = boxes.find((box) => box.chain.id === input.chain);
    const sender = from?.chain.operators.find((operator) => operator.id === input.operator);
    if (!from || !sender) return [];
    const x1 = from.x + boxWidth, y1 = from.y + from.height / 2;
    const x2 = to.x - 7, y2 = to.y + (to.height * (i + 1)) / (to.chain.inputs.length + 1);
    const flowing = sender.subtasks.some((subtask) => subtask.outRate > 0);
    const label = { class: "small label", x: to.x - gapX / 2, "text-anchor": "middle" };
    const middle = to.x - x1 > gapX ? y2 : (y1 + y2) / 2;
    return svg("g", {},
      svg("path", { class: flowing ? "edge flowing" : "edge", d: `M${x1},${y1} C${x1 + 40},${y1} ${x2 - 60},${y2} ${x2},${y2}` }),
      svg("path", { class: "arrow", d: `M${x2},${y2 - 4} l7,4 l-7,4 z` }),
      svg("text", { ...label, y: middle - 7 }, input.ship),
      svg("text", { ...label, y: middle + 15 }, flowOf(sender, running)));
  });
}

/** @param {Job} job @param {Chain} selected @returns {Element} */
export function graph(job, selected) {
  const { boxes, width, height } = layOut(job.chains), running = job.state === "RUNNING";
  return card("Job graph", [legend("first", "keeping up"), legend("warn", "backpressured"), legend("bad", "saturated")],
    html("div", { class: "canvas" }, svg("svg", { width, height },
      ...boxes.flatMap((box) => drawInputs(box, boxes, running)),
      ...boxes.map((box) => drawChain(box, running, box.chain === selected)))));
}
