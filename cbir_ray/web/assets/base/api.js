// Calls to the server. Paths are relative, so the page also works under a proxy's prefix.

import { inViewersWords } from "./refusals.js";
import { signIn, token } from "./sign_in.js";

const TRIES_WHEN_BUSY = 3;

/** A failure whose message is a sentence for the user. */
export class Problem extends Error {
  name = "Problem";

  /** `status` is the HTTP status, or 0 if no answer came. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Whether the same call may work later. */
export const isTransient = ({ status }) => [0, 408, 429].includes(status) || status >= 500;

/** How long to wait after so many failures in a row. */
export const backOff = (failures) => Math.min(1000 * 2 ** (failures - 1), 30_000);

/** A signal that ends a call with a `Problem` if the server says nothing for so long. */
export function patience(ms) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(new Problem("The server is not answering.", 0)), ms);
  return controller.signal;
}

/** A template tag that keeps each value one part of a path: route`v1/slides/${id}/mask`. */
export const route = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export const isOpen = (job) => ["waiting", "running"].includes(job.state);

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

async function send(path, { body, ...options }, bearer) {
  const headers = {
    ...(body && { "Content-Type": "application/json" }),
    ...(bearer && { Authorization: `Bearer ${bearer}` }),
  };
  const method = body ? "POST" : "GET";
  try {
    return await fetch(path, { method, headers, body: body && JSON.stringify(body), ...options });
  } catch {
    options.signal?.throwIfAborted();
    throw new Problem("The server cannot be reached. Check that it is running.", 0);
  }
}

async function accepted(response) {
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const text = detail ?? `The server could not answer (HTTP status ${response.status}).`;
  throw new Problem(inViewersWords(String(text)), response.status);
}

const tryToken = async (given) => accepted(await send("v1/status", {}, given));

/**
 * Make a call, waiting out a busy server. A `body` makes it a POST. If a token is needed, the call
 * never ends, as signing in loads the page afresh. With `bearer`, the call is made with that token
 * and no other, and throws if it is refused.
 */
export async function request(path, { bearer, ...options } = {}) {
  for (let tries = 1; ; tries++) {
    const used = bearer === undefined ? token() : bearer;
    const response = await send(path, options, used);
    if (response.status === 401) {
      if (bearer === undefined || bearer === token()) signIn(tryToken);
      if (bearer === undefined) await new Promise(() => {});
    }
    if (response.status !== 503 || tries >= TRIES_WHEN_BUSY) return accepted(response);
    await pause(1000 * Math.min(Number(response.headers.get("Retry-After")) || 1, 5));
  }
}

export const json = async (path, options) => (await request(path, options)).json();

export const blob = async (path, options) => (await request(path, options)).blob();
