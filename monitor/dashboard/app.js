import { act } from "./actions.js";
import { call, messageOf, pause, Refused, setToken, Unauthorized } from "./api.js";
import { byId, html, patch } from "./dom.js";
import { resultsPage, startEditor } from "./editor.js";
import { jobPage } from "./job.js";
import { listPage, resources } from "./list.js";

/** @typedef {import("./types.js").Overview} Overview */

const themeKey = "millrace-theme";
const page = byId("page", HTMLElement), login = byId("login", HTMLFormElement), offline = byId("offline", HTMLElement);

let chain = 0, savepointDir = "", refreshes = 0;
/** @type {import("./actions.js").Outcome | null} */
let outcome = null;

/** @returns {string} the id of the job on show, or "" */
function shownJob() {
  return /^#\/jobs\/([0-9a-f]+)$/.exec(location.hash)?.[1] ?? "";
}

/** @param {Overview} overview @param {boolean} editing @returns {Promise<Element[]>} */
async function content(overview, editing) {
  if (editing) return resultsPage();
  if (!shownJob()) return listPage(overview);
  return jobPage(await call("GET", `jobs/${shownJob()}/live`), chain, outcome && html("div", { class: `banner ${outcome.tone}`, role: "status" }, outcome.text));
}

/** @returns {Promise<void>} */
async function refresh() {
  const turn = ++refreshes;
  try {
    /** @type {Overview} */
    const overview = await call("GET", "live");
    const editing = overview.sql && location.hash === "#/sql";
    const elements = await content(overview, editing);
    if (turn !== refreshes) return; // a later one has overtaken it
    savepointDir = overview.savepointDir;
    login.hidden = offline.hidden = true;
    byId("editor", HTMLElement).hidden = !editing;
    byId("to-sql", HTMLElement).hidden = !overview.sql;
    byId("to-sql", HTMLElement).classList.toggle("current", editing);
    byId("to-jobs", HTMLElement).classList.toggle("current", !editing);
    byId("resources", HTMLElement).textContent = resources(overview);
    patch(page, elements);
  } catch (error) {
    login.hidden = !(error instanceof Unauthorized);
    offline.hidden = !login.hidden;
    offline.textContent = error instanceof Refused ? error.message : `The server does not answer, so this page is out of date (${messageOf(error)}).`;
    if (error instanceof Refused || error instanceof Unauthorized) patch(page, []);
  }
}

/** @param {Event} event @returns {void} */
function onChoice({ target }) {
  if (!(target instanceof Element)) return;
  const chosen = target.closest("[data-chain]")?.getAttribute("data-chain"), action = target.getAttribute("data-action"), job = shownJob();
  if (chosen) {
    chain = Number(chosen);
    refresh();
  } else if (action) {
    act(action, job, savepointDir, (latest) => {
      if (job === shownJob()) outcome = latest;
      refresh();
    });
  }
}

/** @returns {void} */
function toggleTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem(themeKey, (dataset.theme = dark ? "light" : "dark"));
}

document.documentElement.dataset.theme = localStorage.getItem(themeKey) ?? "";
byId("theme", HTMLElement).addEventListener("click", toggleTheme);
page.addEventListener("click", onChoice);
page.addEventListener("keydown", (event) => event.key === "Enter" && event.target instanceof SVGElement && onChoice(event));
login.addEventListener("submit", async (event) => {
  event.preventDefault();
  const token = byId("token", HTMLInputElement);
  setToken(token.value.trim());
  token.value = "";
  await refresh();
  token.placeholder = login.hidden ? "" : "That token is wrong";
});
addEventListener("hashchange", () => {
  [chain, outcome] = [0, null];
  refresh();
});
startEditor(refresh);

for (;; await pause(1000)) {
  if (!document.hidden || refreshes === 0) await refresh();
}
