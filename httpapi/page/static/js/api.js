import { h } from "./lib/dom.js";
import { dialog, field, textInput } from "./lib/parts.js";

/** @typedef {{ message: string, script?: string, line?: number, column?: number, document?: string }} ScriptError */

/** A refusal by the server, or the failure to reach it. */
export class Failure extends Error {
  /** @param {{ error: string, message: string, at?: ScriptError }} reply */
  constructor({ error, message, at }) {
    super(message);
    this.code = error;
    this.at = at;
  }
}

/** @type {(error: unknown, code: string) => boolean} */
export const failedWith = (error, code) => error instanceof Failure && error.code === code;

/** @type {{ database: string, admin: boolean, user?: string }} */
export const session = { database: "", admin: false };

// Unlike a cookie, this is neither sent with another site's requests nor shown to the host's other ports.
const tokenKey = `mqttdb-token:${location.pathname}`;

/** @type {(path: string, init: RequestInit, authorization: string | null) => Promise<Response>} */
async function reach(path, init, authorization) {
  const headers = { "X-Requested-With": "fetch", ...(authorization && { Authorization: authorization }) };
  try {
    return await fetch(path, { ...init, headers });
  } catch {
    throw new Failure({ error: "offline", message: "The server cannot be reached." });
  }
}

/** @param {Response} response */
async function failureOf(response) {
  return new Failure(
    await response.json().catch(() => ({ error: "offline", message: `The server answered with status ${response.status}.` })),
  );
}

/** @type {Promise<unknown> | undefined} */
let loggingIn;

/**
 * Fetches from the API. If a login is needed, it asks for one and goes on, so no edit is lost.
 * @param {string} path
 * @param {RequestInit} init
 */
export async function send(path, init = {}) {
  for (;;) {
    const token = localStorage.getItem(tokenKey);
    const response = await reach(path, init, token && `Bearer ${token}`);
    if (response.ok) return response;
    if (response.status !== 401) throw await failureOf(response);
    if (token === localStorage.getItem(tokenKey)) await (loggingIn ??= logIn().finally(() => (loggingIn = undefined)));
  }
}

/**
 * Makes a request. The reply comes parsed, and as text for where numbers must stay exact.
 * @param {Record<string, unknown>} request
 * @param {{ doc?: string, signal?: AbortSignal }} options doc is valid JSON, and is sent as it is
 * @returns {Promise<{ value: any, text: string }>}
 */
export async function ask(request, { doc, signal } = {}) {
  const fields = JSON.stringify(request);
  const body = doc ? `${fields.slice(0, -1)},"doc":${doc}}` : fields;
  const text = await (await send("api/req", { method: "POST", body, signal })).text();
  return { value: JSON.parse(text), text };
}

export async function startSession() {
  Object.assign(session, await (await send("api/session")).json());
}

function logIn() {
  const name = textInput({ name: "username", autocomplete: "username", required: true, value: session.user });
  const password = h("input", { name: "password", type: "password", autocomplete: "current-password", required: true });
  const submit = async () => {
    const login = btoa(String.fromCharCode(...new TextEncoder().encode(`${name.value}:${password.value}`)));
    const response = await reach("api/session", {}, `Basic ${login}`);
    if (!response.ok) throw await failureOf(response);
    const { token, user } = await response.json();
    localStorage.setItem(tokenKey, token);
    if (session.database && user !== session.user) location.reload();
  };
  return dialog({
    title: "Log in to mqttdb",
    body: [field("User name", name), field("Password", password)],
    action: "Log in",
    required: true,
    submit,
  });
}

export function logOut() {
  localStorage.removeItem(tokenKey);
  location.reload();
}
