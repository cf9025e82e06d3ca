import { call, messageOf, pause } from "./api.js";
import { byId } from "./dom.js";

/** @typedef {{tone: string, text: string}} Outcome */
/** @typedef {{location?: string, "failure-cause"?: {"stack-trace": string}}} Operation */

/** @type {Record<string, {title: string, text: string}>} */
const questions = {
  savepoint: { title: "Take a savepoint", text: "The job goes on. A later one can start from the savepoint." },
  stop: { title: "Stop the job", text: "The job commits its output and ends, with a savepoint if it has a folder for one." },
  cancel: { title: "Cancel the job", text: "The job ends at once, with no savepoint. Output that is not yet committed is dropped." },
};

const dialog = byId("ask", HTMLDialogElement), folder = byId("ask-folder", HTMLInputElement), drain = byId("ask-drain", HTMLInputElement);
byId("ask-yes", HTMLButtonElement).addEventListener("click", () => dialog.close("yes"));
byId("ask-no", HTMLButtonElement).addEventListener("click", () => dialog.close("no"));

/** @param {string} action @param {string} defaultFolder @returns {Promise<boolean>} */
function confirmed(action, defaultFolder) {
  const { title, text } = questions[action];
  byId("ask-title", HTMLElement).textContent = byId("ask-yes", HTMLElement).textContent = title;
  byId("ask-text", HTMLElement).textContent = text;
  byId("ask-folder-row", HTMLElement).hidden = action === "cancel";
  byId("ask-drain-row", HTMLElement).hidden = action !== "stop";
  folder.placeholder = defaultFolder;
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

/** @param {string} job its route @param {string} route @param {object} body @returns {Promise<Outcome>} */
async function trigger(job, route, body) {
  /** @type {{"request-id": string}} */
  const accepted = await call("POST", `${job}/${route}`, body);
  for (;; await pause(200)) {
    /** @type {{operation: Operation | null}} */
    const { operation } = await call("GET", `${job}/savepoints/${accepted["request-id"]}`);
    if (operation?.["failure-cause"]) return { tone: "bad", text: operation["failure-cause"]["stack-trace"] };
    if (operation) return { tone: "first", text: operation.location ? `The savepoint is in ${operation.location}` : "The job has stopped." };
  }
}

/**
 * Asks the user, and then acts.
 * @param {string} action
 * @param {string} id
 * @param {string} defaultFolder
 * @param {(outcome: Outcome) => void} report
 * @returns {Promise<void>}
 */
export async function act(action, id, defaultFolder, report) {
  if (!(await confirmed(action, defaultFolder))) return;
  const job = `jobs/${id}`;
  report({ tone: "calm", text: "Working…" });
  try {
    if (action === "savepoint") {
      report(await trigger(job, "savepoints", { "target-directory": folder.value }));
    } else if (action === "stop") {
      report(await trigger(job, "stop", { targetDirectory: folder.value, drain: drain.checked }));
    } else {
      await call("PATCH", job);
      report({ tone: "calm", text: "The job was cancelled." });
    }
  } catch (error) {
    report({ tone: "bad", text: messageOf(error) });
  }
}
