import { chart } from "./chart.js";
import { html } from "./dom.js";
import { bytes, clock, duration, instant, percent, rate, short, sum, whole } from "./format.js";
import { graph, titleOf } from "./graph.js";
import { badge, bar, card, empty, note, table, tile } from "./parts.js";

/** @typedef {import("./types.js").Chain} Chain */
/** @typedef {import("./types.js").Job} Job */
/** @typedef {import("./types.js").Reading} Reading */

/** @param {Job} job @returns {Element} */
function heading(job) {
  const steerable = job.streaming && job.state === "RUNNING";
  return html("div", { class: "row" },
    html("h1", {}, job.name), badge(job.state),
    html("span", { class: "muted grow" }, `${job.streaming ? "streaming" : "batch"} · ${duration(job.duration)} · ${job.id}`),
    html("button", { "data-action": "savepoint", disabled: !steerable }, "Savepoint"),
    html("button", { "data-action": "stop", disabled: !steerable }, "Stop"),
    html("button", { "data-action": "cancel", disabled: job["end-time"] >= 0, class: "danger" }, "Cancel"));
}

/** @param {Job} job @returns {Element[]} */
function diagnosis({ findings, state }) {
  if (findings.length === 0 && state === "RUNNING") {
    return [html("div", { class: "banner good" }, html("span", {}, html("strong", {}, "Healthy. "), "Nothing holds this job back."))];
  }
  return findings.map(({ cause, problem, remedy }) => html("div", { class: `banner ${state === "FAILED" ? "bad" : "warn"}` },
    html("span", {}, html("strong", {}, `${cause[0].toUpperCase()}${cause.slice(1).replace("-", " ")}. `), problem), note(remedy)));
}

/** @param {Job} job @returns {Element} */
function tiles(job) {
  const subtasks = job.chains.flatMap((chain) => chain.operators).flatMap((operator) => operator.subtasks);
  const { completed, failed } = job.checkpoints.counts;
  return html("div", { class: "tiles" },
    tile("Rows read", whole(job.read), rate(job.readRate)),
    tile("Rows written", whole(job.written), rate(job.writeRate)),
    tile("Late rows", whole(job.late), "behind the watermark"),
    tile("State entries", whole(sum(subtasks, (s) => s.entries)), `${bytes(sum(subtasks, (s) => s.spilled))} on disk`),
    tile("Checkpoints", whole(completed), `${failed} failed`));
}

/** @param {Job} job @returns {Element} */
function charts({ trend }) {
  return html("div", { class: "charts" },
    chart("Throughput", trend, [{ name: "read", of: (p) => p.read }, { name: "written", of: (p) => p.written }], rate, 10),
    chart("Watermark lag", trend, [{ name: "greatest", of: (p) => p.lag }], duration, 10),
    chart("Memory", trend, [{ name: "held", of: (p) => p.memory }, { name: "state on disk", of: (p) => p.disk }], bytes, 2));
}

/** @param {Chain} chain @returns {Element} */
function skew({ id, tasks, operators }) {
  const { subtasks, hotKey } = operators[0];
  const rows = subtasks.map((s) => s.rowsIn || s.rowsOut);
  const most = Math.max(...rows, 1), mean = sum(rows, (n) => n) / rows.length;
  const aside = [
    hotKey && html("span", { class: "badge warn" }, `key ${hotKey.key}: ${percent(hotKey.share)} of the rows`),
    mean > 0 && note(`skew ${(most / mean).toFixed(2)}×`),
  ];
  return card(`Subtasks of chain ${id}`, aside, table(["#", "Rows", "Busy", "Backpressured", "Watermark (UTC)"], () => false, tasks.map((task, i) => {
    const watermark = operators[operators.length - 1].subtasks[i].watermark;
    return [
      String(i), bar(rows[i] / most, "second", short(rows[i])), bar(task.busy, task.busy >= 0.9 ? "bad" : "first", percent(task.busy)),
      bar(task.backpressured, "warn", percent(task.backpressured)), watermark === null ? note("none") : instant(watermark),
    ];
  })));
}

/** @param {Chain} chain @returns {Element} */
function operatorsOf({ id, operators }) {
  return card(`Operators of chain ${id}`, [], table(["Operator", "Rows in", "Rows out", "Bytes in", "Bytes out", "Late", "State", "Memory"], (i) => i > 0, operators.map((o) => [
    html("span", { title: o.detail }, titleOf(o)), whole(sum(o.subtasks, (s) => s.rowsIn)), whole(sum(o.subtasks, (s) => s.rowsOut)),
    bytes(sum(o.subtasks, (s) => s.bytesIn)), bytes(sum(o.subtasks, (s) => s.bytesOut)),
    whole(sum(o.subtasks, (s) => s.late)), whole(sum(o.subtasks, (s) => s.entries)), bytes(sum(o.subtasks, (s) => s.memory)),
  ])));
}

/** @param {Reading} reading @returns {string} */
function valueOf({ kind, count, value }) {
  if (kind === "counter") return whole(count);
  if (value === null) return "not finite";
  if (kind === "meter") return rate(value);
  return kind === "gauge" ? String(value) : `${whole(count)}, mean ${short(value / Math.max(count, 1))}`;
}

/** @param {Job} job @returns {Element[]} */
function ownMetrics(job) {
  const rows = job.chains.flatMap((chain) => chain.operators).flatMap((o) =>
    o.subtasks.flatMap((s, i) => s.metrics.map((m) => [m.name, m.kind, titleOf(o), String(i), valueOf(m)])));
  return rows.length === 0 ? [] : [card("The program's metrics", [], table(["Name", "Kind", "Operator", "Subtask", "Value"], (i) => i > 2, rows))];
}

/** @param {Job} job @returns {Element} */
function checkpoints({ checkpoints: { history } }) {
  return card("Checkpoints", [], history.length === 0 ? empty("The job has stored no checkpoint.")
    : table(["ID", "Status", "Kind", "Began", "Duration", "Alignment", "Size"], (i) => i > 3, history.map((c) => [
      String(c.id), html("span", { title: c.failure_message ?? false }, badge(c.status)),
      c.is_savepoint ? html("strong", { title: c.external_path ?? false }, "savepoint") : "checkpoint",
      clock(c.trigger_timestamp), duration(c.end_to_end_duration), duration(c.alignment_duration), bytes(c.state_size),
    ])));
}

/** @param {Job} job @returns {Element} */
function errors({ errors: { entries }, failures }) {
  return card("Errors", [failures > 0 && note(`${failures} in all`)], entries.length === 0 && empty("The job has had no failure."),
    ...entries.map((entry) => html("div", { class: "banner bad" }, note(clock(entry.timestamp)), html("pre", {}, entry.stacktrace))));
}

/**
 * @param {Job} job
 * @param {number} chainId the one whose details show, or 0 for one that has a finding
 * @param {Element | null} outcome of the last action
 * @returns {Element[]}
 */
export function jobPage(job, chainId, outcome) {
  const blamed = job.chains.find((chain) => chain.operators.some((o) => job.findings.some((finding) => finding.operator === o.id)));
  const selected = job.chains.find((chain) => chain.id === chainId) ?? blamed ?? job.chains[job.chains.length - 1];
  return [
    heading(job), ...(outcome ? [outcome] : []), ...diagnosis(job), tiles(job), graph(job, selected), charts(job),
    html("div", { class: "pair" }, skew(selected), operatorsOf(selected)), ...ownMetrics(job),
    html("div", { class: "pair" }, checkpoints(job), errors(job)),
  ];
}
