const tokenKey = "millrace-token";

export class Unauthorized extends Error {}

/** The server answered, with an error. */
export class Refused extends Error {}

/** @param {string} token @returns {void} */
export function setToken(token) {
  sessionStorage.setItem(tokenKey, token);
}

/**
 * Routes are relative, so that the page works under any prefix.
 * @template T
 * @param {string} method
 * @param {string} route
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function call(method, route, body) {
  const token = sessionStorage.getItem(tokenKey);
  const headers = new Headers({ "Content-Type": "application/json" });
  if (token) headers.set("Authorization", `Bearer ${token}`);
  const response = await fetch(route, { method, headers, body: body && JSON.stringify(body) });
  if (response.status === 401) throw new Unauthorized();
  const reply = await response.json();
  if (!response.ok) throw new Refused(reply.errors.join("; "));
  return reply;
}

/** @param {number} milliseconds @returns {Promise<void>} */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** @param {unknown} error @returns {string} */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
