// A session's marks. They show at once, laid over the labels that the server is known to have.

import { route } from "../base/api.js";
import { placeKey } from "../base/places.js";
import { saver } from "../base/saving.js";
import {
  follow,
  otherAuthor,
  tellNotUndone,
  tellOverruled,
  tellOverruling,
} from "../base/sharing.js";
import { state, update } from "../base/state.js";

let stored = [];

const asLabel = ({ hit, slide, region, relevant }) =>
  hit ? { hit, relevant } : { slide, region, relevant };

const sessions = saver(
  "sessions",
  (verdicts) => verdicts.map(asLabel),
  (id, reply) => {
    if (state.session?.id === id) showStored(reply?.labels ?? stored, Boolean(reply));
  },
);

follow(
  () => state.session && route`v1/sessions/${state.session.id}`,
  ({ labels }) => JSON.stringify(labels) !== JSON.stringify(stored) && showStored(labels, true),
);

const labelOf = (place) => state.labels.get(placeKey(place));

/** Show the server's labels. If they are news, any that differ were changed by someone else. */
function showStored(given, areNews) {
  const before = state.labels;
  update({ labels: acknowledge(state.session.id, given) });
  const pairs = Array.from(before, ([key, label]) => [label, state.labels.get(key)]);
  if (areNews) tellOverruled(pairs.filter(([old, now]) => old.relevant !== now?.relevant));
}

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
  const before = (place) => labelOf(place)?.relevant ?? null;
  // Agreeing with a mark leaves it to its author.
  const changed = places.filter((place) => before(place) !== relevant || labelOf(place)?.overruled);
  tellOverruling(changed.filter((place) => before(place) !== relevant).map(labelOf));
  const earlier = changed.map((place) => ({ ...place, relevant: before(place) }));
  update({ undo: [...state.undo, { earlier, selected: placeKey(places[0]) }] });
  apply(changed.map((place) => ({ ...place, relevant })));
}

/** Take back this user's last marks, except where someone else has marked since. */
export function undo() {
  if (!state.undo.length) return;
  const { earlier, selected } = state.undo.at(-1);
  const own = earlier.filter((place) => !otherAuthor(labelOf(place)));
  if (own.length < earlier.length) tellNotUndone();
  update({ undo: state.undo.slice(0, -1), selected });
  apply(own);
}

/** A text that changes whenever what the labels teach does. */
export const fingerprint = () =>
  Array.from(state.labels, ([key, { relevant }]) => `${key}${relevant}`)
    .sort()
    .join();
