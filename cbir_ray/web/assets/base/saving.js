// The one way to save marks, on hits and on grid points. They wait in a queue that outlasts a
// reload, and are sent in order until the server stores or refuses them.

import { backOff, isTransient, json, patience, route } from "./api.js";
import { reportLoss } from "./notices.js";
import { token } from "./sign_in.js";
import { state, update } from "./state.js";
import { count } from "./words.js";

const KEPT = "cbir-ray unsaved";
const PER_CALL = 2000;
const SILENT_AFTER_MS = 3000;
const GIVE_UP_AFTER_MS = 30_000;

const kinds = new Map();
/** Oldest first. Each entry is one action: `{kind, id, marks, bearer, alone}`. */
let queue = JSON.parse(sessionStorage.getItem(KEPT)) ?? [];
let sending = false;
let failures = 0;
let retry = null;
const whenSaved = [];

const marksIn = (entries) => entries.flatMap(({ marks }) => marks);

function setQueue(entries) {
  queue = entries;
  try {
    sessionStorage.setItem(KEPT, JSON.stringify(queue));
  } catch {
    // Too many to keep over a reload, which the browser still warns of.
    sessionStorage.removeItem(KEPT);
  }
  update({
    unsaved: marksIn(queue).length,
    savingProblem: queue.length ? state.savingProblem : null,
  });
  if (!queue.length) for (const resolve of whenSaved.splice(0)) resolve();
}

/** The oldest entries that can go in one call. */
function nextBatch() {
  const [first] = queue;
  let total = 0;
  const end = queue.findIndex((entry) => {
    total += entry.marks.length;
    const alike = ["kind", "id", "bearer"].every((key) => entry[key] === first[key]);
    return entry !== first && (first.alone || !alike || total > PER_CALL);
  });
  return end < 0 ? queue : queue.slice(0, end);
}

/** Take entries off the queue. `reply` is the server's, if it stored them. */
function finish(entries, reply) {
  failures = 0;
  setQueue(queue.filter((entry) => !entries.includes(entry)));
  update({ savingProblem: null });
  for (const [, group] of Map.groupBy(entries, ({ kind, id }) => `${kind} ${id}`)) {
    kinds.get(group[0].kind).settled(group[0].id, reply, marksIn(group));
  }
}

function refused(batch, { status, message }) {
  if (batch.length > 1 && status !== 401) {
    // One bad mark must not take the others with it.
    for (const entry of batch) entry.alone = true;
    return;
  }
  const lost = status === 401 ? queue.filter(({ bearer }) => bearer === batch[0].bearer) : batch;
  const why = status === 401 ? "The server no longer accepts that sign-in." : message;
  reportLoss(`${count(marksIn(lost).length, "mark was", "marks were")} not saved. ${why}`);
  finish(lost);
}

/** Send what is waiting, now. */
export async function sendNow() {
  if (sending || !queue.length) return;
  clearTimeout(retry);
  retry = null;
  sending = true;
  const batch = nextBatch();
  const [{ kind, id, bearer }] = batch;
  const trouble = (text) => update({ savingProblem: queue.length ? text : null });
  const silence = setTimeout(trouble, SILENT_AFTER_MS, "The server is not answering.");
  try {
    const body = { labels: kinds.get(kind).labelsOf(marksIn(batch)) };
    const options = { body, bearer, signal: patience(GIVE_UP_AFTER_MS) };
    finish(batch, await json(route`v1/${kind}/${id}/labels`, options));
  } catch (error) {
    if (isTransient(error)) {
      trouble(error.message);
      retry = setTimeout(sendNow, backOff(++failures));
    } else {
      refused(batch, error);
    }
  } finally {
    clearTimeout(silence);
    sending = false;
  }
  if (!retry) sendNow();
}

export const discardUnsaved = () => finish(queue);

/**
 * Make the saver for one kind of thing, "sessions" or "grids". `labelsOf(marks)` gives what its
 * route takes. `settled(id, reply, marks)` is called once marks no longer wait, with no reply if
 * they were refused or discarded.
 */
export function saver(kind, labelsOf, settled) {
  kinds.set(kind, { labelsOf, settled });
  return {
    unsaved: (id) => marksIn(queue.filter((entry) => entry.kind === kind && entry.id === id)),
    save(id, marks) {
      const entries = [];
      for (let from = 0; from < marks.length; from += PER_CALL) {
        entries.push({ kind, id, marks: marks.slice(from, from + PER_CALL), bearer: token() });
      }
      setQueue([...queue, ...entries]);
      sendNow();
    },
  };
}

/** Resolve once no mark is waiting, or throw if `signal` aborts first. */
export function saved(signal) {
  return new Promise((resolve, reject) => {
    signal?.addEventListener("abort", () => reject(signal.reason));
    if (queue.length) whenSaved.push(resolve);
    else resolve();
  });
}

/** Go on with the marks that were waiting when the page was last left. */
export function resumeSaving() {
  setQueue(queue);
  sendNow();
}

addEventListener("online", sendNow);
addEventListener("beforeunload", (event) => {
  if (queue.length) event.preventDefault();
});
