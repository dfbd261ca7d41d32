// Calls to the server. Paths are relative, so the page also works under a proxy's prefix.

import { signIn, token } from "./sign_in.js";

const TRIES_WHEN_BUSY = 3;

/** A failure whose message is a sentence for the user. */
export class Problem extends Error {
  name = "Problem";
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
    throw new Problem("The server cannot be reached. Check that it is running, and try again.");
  }
}

async function accepted(response) {
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Problem(detail ?? `The server could not answer (HTTP status ${response.status}).`);
}

/** Make a call, signing in and waiting out a busy server as needed. A `body` makes it a POST. */
export async function request(path, options = {}) {
  for (let tries = 1; ; tries++) {
    const used = token();
    const response = await send(path, options, used);
    if (response.status === 401) {
      if (used !== token()) continue;
      await signIn(async (given) => accepted(await send("v1/status", {}, given)));
    } else if (response.status === 503 && tries < TRIES_WHEN_BUSY) {
      await pause(1000 * Math.min(Number(response.headers.get("Retry-After")) || 1, 5));
    } else {
      return accepted(response);
    }
  }
}

export const json = async (path, options) => (await request(path, options)).json();

export const blob = async (path, options) => (await request(path, options)).blob();
