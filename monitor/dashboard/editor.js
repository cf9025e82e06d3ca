import { call, messageOf, Refused } from "./api.js";
import { byId, html } from "./dom.js";
import { whole } from "./format.js";
import { badge, card, empty, note, table } from "./parts.js";

/** @typedef {import("./types.js").Result} Result */
/** @typedef {import("./types.js").Script} Script */

const example = `CREATE TABLE orders (
  region INT, amount INT, placed AS LOCALTIMESTAMP,
  WATERMARK FOR placed AS placed - INTERVAL '1' SECOND
) WITH (
  'connector' = 'datagen', 'rows-per-second' = '1000',
  'fields.region.min' = '1', 'fields.region.max' = '8',
  'fields.amount.min' = '1', 'fields.amount.max' = '500'
);

SELECT region, COUNT(*) AS orders, SUM(amount) AS revenue
FROM orders
GROUP BY region;
`;

const text = byId("sql", HTMLTextAreaElement), abort = byId("abort", HTMLButtonElement);
let scriptId = "", problem = "";

/** @param {() => void} refresh @returns {void} */
export function startEditor(refresh) {
  /** @param {() => Promise<void>} work @returns {Promise<void>} */
  const attempt = async (work) => {
    problem = "";
    try {
      await work();
    } catch (error) {
      problem = messageOf(error);
    }
    refresh();
  };
  /** @returns {Promise<void>} */
  const run = () => attempt(async () => {
    /** @type {Script} */
    const script = await call("POST", "sql/scripts", { sql: text.value });
    scriptId = script.id;
  });
  text.value ||= example;
  text.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) run();
  });
  byId("run", HTMLButtonElement).addEventListener("click", run);
  abort.addEventListener("click", () => attempt(() => call("DELETE", `sql/scripts/${scriptId}`)));
}

/** @param {Result} result @returns {Element} */
function resultCard({ text, columns, numeric, rows, total, streaming }) {
  if (!columns) return html("section", { class: "card" }, html("pre", {}, text));
  const shown = rows?.length ?? 0;
  const count = shown < total ? `the ${streaming ? "newest" : "first"} ${whole(shown)} of ${whole(total)} rows` : `${whole(total)} ${total === 1 ? "row" : "rows"}`;
  return card(streaming ? "Live result" : "Result", [note(count)], table(columns, (i) => numeric?.[i] ?? false, rows ?? []), shown === 0 && empty("No rows so far."));
}

/** @param {string} message @returns {Element[]} */
function failure(message) {
  return message ? [html("div", { class: "banner bad" }, html("pre", {}, message))] : [];
}

/** @returns {Promise<Element[]>} what the last script has given */
export async function resultsPage() {
  if (problem || !scriptId) return failure(problem);
  try {
    /** @type {Script} */
    const { state, error, jobs, results } = await call("GET", `sql/scripts/${scriptId}`);
    abort.disabled = state !== "running";
    const links = jobs.map((job) => html("a", { href: `#/jobs/${job.id}`, class: "job-link" }, `Job ${job.id.slice(0, 8)} →`));
    return [html("div", { class: "row" }, badge(state.toUpperCase()), ...links), ...failure(error), ...results.map(resultCard)];
  } catch (error) {
    if (error instanceof Refused) return failure(error.message);
    throw error;
  }
}
