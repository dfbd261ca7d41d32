// Marks show at once and are saved one call after another, so a reload loses none.

import { json, Problem, route } from "../base/api.js";
import { report } from "../base/notices.js";
import { placeKey } from "../base/places.js";
import { state, update } from "../base/state.js";

const PER_CALL = 2000;
let saving = Promise.resolve();
let unsaved = 0;
let acknowledged = new Map();

/** Resolve once every mark made so far has been saved or reported as lost. */
export const saved = () => saving;

/** Take the server's word for a session's labels, and return them as `state.labels` has them. */
export function acknowledge(labels) {
  acknowledged = new Map(labels.map((label) => [placeKey(label), label]));
  return acknowledged;
}

/** Store `{...place, relevant}` verdicts in a session, and return all of its labels. */
export async function store(session, verdicts) {
  const labels = verdicts.map(({ id, hit = id, slide, region, relevant }) =>
    hit ? { hit, relevant } : { slide, region, relevant },
  );
  let stored = [];
  while (labels.length) {
    const body = { labels: labels.splice(0, PER_CALL) };
    stored = (await json(route`v1/sessions/${session}/labels`, { body })).labels;
  }
  return stored;
}

async function save(session, verdicts) {
  try {
    const labels = await store(session, verdicts);
    if (state.session?.id === session) acknowledge(labels);
  } catch (error) {
    report(new Problem(`A mark was not saved. ${error.message}`));
  }
  if (--unsaved === 0) update({ labels: acknowledged });
}

function apply(verdicts) {
  const labels = new Map(state.labels);
  for (const verdict of verdicts) {
    if (verdict.relevant === null) labels.delete(placeKey(verdict));
    else labels.set(placeKey(verdict), verdict);
  }
  update({ labels });
  const session = state.session.id;
  unsaved++;
  saving = saving.then(() => save(session, verdicts));
}

/** Mark places right (true) or wrong (false), or take their marks back (null). */
export function mark(places, relevant) {
  const before = (place) => state.labels.get(placeKey(place))?.relevant ?? null;
  update({ undo: [...state.undo, places.map((place) => ({ ...place, relevant: before(place) }))] });
  apply(places.map((place) => ({ ...place, relevant })));
}

export function undo() {
  const verdicts = state.undo.at(-1);
  if (!verdicts) return;
  update({ undo: state.undo.slice(0, -1), selected: placeKey(verdicts[0]) });
  apply(verdicts);
}

addEventListener("beforeunload", (event) => {
  if (unsaved) event.preventDefault();
});
