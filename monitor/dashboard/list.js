import { html } from "./dom.js";
import { bytes, duration, rate, sum, whole } from "./format.js";
import { badge, card, empty, note, table, tile } from "./parts.js";

/** @typedef {import("./types.js").Overview} Overview */
/** @typedef {import("./types.js").Headline} Headline */

/** @param {Overview} overview @returns {string} */
export function resources({ workers }) {
  return `${sum(workers, (w) => w.slots - w.freeSlots)} of ${sum(workers, (w) => w.slots)} slots · ${bytes(sum(workers, (w) => w.memoryUsed))} in use`;
}

/** @param {Headline} job @returns {import("./dom.js").Child[]} */
function jobRow(job) {
  const causes = [...new Set(job.findings.map((finding) => finding.cause.replace("-", " ")))];
  return [
    html("a", { href: `#/jobs/${job.id}` }, html("strong", {}, job.name)), note(job.id.slice(0, 8)), badge(job.state),
    causes.length > 0 ? html("span", { class: "badge warn" }, causes.join(", ")) : note("none"),
    job.streaming ? "streaming" : "batch", duration(job.duration), whole(job.read), whole(job.written), rate(job.readRate),
  ];
}

/** @param {Overview} overview @returns {Element[]} */
export function listPage({ jobs, workers, sql }) {
  const live = jobs.filter((job) => job["end-time"] < 0);
  const hint = sql ? "No job yet. Write one under SQL, or send one with millrace submit." : "No job has started yet.";
  const limit = sum(workers, (w) => w.memoryLimit);
  return [
    html("div", { class: "tiles" },
      tile("Running", whole(live.length), `${live.filter((job) => job.findings.length > 0).length} with findings`),
      tile("Ended", whole(jobs.length - live.length), `${jobs.filter((job) => job.state === "FAILED").length} failed`),
      tile("Reading", rate(sum(live, (job) => job.readRate)), `writing ${rate(sum(live, (job) => job.writeRate))}`),
      tile("Memory", bytes(sum(workers, (w) => w.memoryUsed)), limit > 0 ? `of ${bytes(limit)}` : "")),
    card("Jobs", [], jobs.length === 0 ? empty(hint)
      : table(["Name", "ID", "State", "Findings", "Mode", "Time", "Rows read", "Rows written", "Rate"], (i) => i > 4, jobs.map(jobRow))),
    card("Workers", [], table(["ID", "Address", "CPUs", "Slots", "Free slots", "Memory in use"], (i) => i > 1,
      workers.map((w) => [w.id, w.address, whole(w.cpus), whole(w.slots), whole(w.freeSlots), bytes(w.memoryUsed)]))),
  ];
}
