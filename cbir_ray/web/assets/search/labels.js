// A session's marks. They show at once, laid over the labels that the server is known to have.

import { placeKey } from "../base/places.js";
import { saver } from "../base/saving.js";
import { state, update } from "../base/state.js";

let stored = [];

const asLabel = ({ hit, slide, region, relevant }) =>
  hit ? { hit, relevant } : { slide, region, relevant };

const sessions = saver(
  "sessions",
  (verdicts) => verdicts.map(asLabel),
  (id, reply) => {
    if (state.session?.id === id) update({ labels: acknowledge(id, reply?.labels ?? stored) });
  },
);

/** Take the server's word for a session's labels, and return them as `state.labels` has them. */
export function acknowledge(id, given) {
  stored = given;
  const labels = new Map(stored.map((label) => [placeKey(label), label]));
  for (const verdict of sessions.unsaved(id)) {
    if (verdict.relevant === null) labels.delete(placeKey(verdict));
    else labels.set(placeKey(verdict), verdict);
  }
  return labels;
}

/** The `placeKey`s of the open session's marks that the server has yet to store. */
export const unsavedKeys = () => new Set(sessions.unsaved(state.session?.id).map(placeKey));

/** Save `{...place, relevant}` verdicts in a session. */
export function store(id, verdicts) {
  const bare = ({ id, hit = id, slide, region, peer, relevant }) => ({
    hit,
    slide,
    region,
    peer,
    relevant,
  });
  sessions.save(id, verdicts.map(bare));
}

function apply(verdicts) {
  const { id } = state.session;
  store(id, verdicts);
  update({ labels: acknowledge(id, stored) });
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

/** A text that changes whenever what the labels teach does. */
export const fingerprint = () =>
  Array.from(state.labels, ([key, { relevant }]) => `${key}${relevant}`)
    .sort()
    .join();
