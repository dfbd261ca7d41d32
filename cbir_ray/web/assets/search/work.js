// One piece of work at a time, with its progress and a way to cancel it.

import { isOpen, json, Problem, pause, route } from "../base/api.js";
import { byId, h, show } from "../base/dom.js";
import { clearProblems } from "../base/notices.js";
import { inViewersWords } from "../base/refusals.js";
import { saved } from "../base/saving.js";
import { state, update, watch } from "../base/state.js";
import { progressOf } from "../base/words.js";

const LONGEST_POLL_MS = 700;
let running = null;
let enough = false;

export const cancelWork = () => running?.abort();

async function runJob(body, signal) {
  // Not abortable, or the job would start with nobody left to cancel it.
  let job = await json("v1/jobs", { body });
  const path = route`v1/jobs/${job.id}`;
  const stop = () => json(path, { method: "DELETE", keepalive: true });
  addEventListener("pagehide", stop);
  enough = false;
  try {
    for (let wait = 50; isOpen(job) && !enough; wait *= 2) {
      await pause(Math.min(wait, LONGEST_POLL_MS));
      job = await json(path, { signal });
      update({ busy: { ...state.busy, job } });
    }
  } finally {
    removeEventListener("pagehide", stop);
    if (signal.aborted || enough) stop();
  }
  if (job.state === "done" || enough) return job.answer ?? job.counts;
  throw new Problem(
    inViewersWords(job.error?.detail ?? "Someone cancelled this search on the server."),
  );
}

/**
 * Run `steps({call, job, saved})` in place of whatever was running. `call(path, body)` makes a quick
 * call, `job(request)` a long one, and `saved()` waits for the marks to be stored. All throw once
 * the work has been cancelled.
 */
export async function work(text, steps) {
  cancelWork();
  clearProblems();
  const controller = new AbortController();
  const { signal } = controller;
  const unlessCancelled = (reply) => {
    signal.throwIfAborted();
    return reply;
  };
  running = controller;
  update({ busy: { text } });
  try {
    await steps({
      saved: () => saved(signal),
      call: (path, body) => json(path, { body, signal }).then(unlessCancelled),
      job: (request) => runJob(request, signal).then(unlessCancelled),
    });
  } finally {
    if (running === controller) update({ busy: null });
  }
}

const text = h("span");
const bar = h("progress", { "aria-label": "Progress" });
function keepHits() {
  enough = true;
}

const keep = h(
  "button",
  { title: "Stop, and show the best hits so far", onclick: keepHits },
  "Enough",
);
const cancel = h("button", { onclick: cancelWork }, "Cancel");
show(byId("progress"), text, bar, h("div", {}, keep, cancel));

watch(["busy"], () => {
  const { busy } = state;
  byId("progress").hidden = !busy;
  keep.hidden = !busy?.job?.answer?.hits.length;
  show(text, busy?.text, busy?.job && h("small", {}, ` ${progressOf(busy.job)}`));
  if (busy?.job?.progress) bar.value = busy.job.progress;
  else bar.removeAttribute("value");
});
