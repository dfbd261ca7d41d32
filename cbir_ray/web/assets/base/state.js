// What the page shows. Modules change it with `update` and redraw themselves from `watch`.

export const state = {
  view: "search",
  /** The name on the token, or null if the library has no tokens. */
  user: null,
  /** The library's slides by id, or null until they have loaded. */
  slides: null,
  /** The id of the slide on the stage. */
  slide: null,
  drawing: false,
  showTissue: false,
  showHeat: true,
  /** The settings of the next search: see search/scope.js. */
  scope: { where: "library", within: {}, kind: "", method: "dense" },
  /** The case and tags that cards show, and whether hits are grouped by case. */
  display: { facts: ["case"], byCase: false },
  session: null,
  /** The session's labels, by `placeKey`. */
  labels: new Map(),
  /** Earlier verdicts, newest last, for undo. */
  undo: [],
  /** The current answer, with the hits of every page loaded so far. */
  page: null,
  counts: null,
  tab: "hits",
  /** The `placeKey` of the selected card. */
  selected: null,
  /** The work under way: `{text, job}`. */
  busy: null,
  /** How many marks the server has yet to store, and what holds them up: see base/saving.js. */
  unsaved: 0,
  savingProblem: null,
};

const watchers = [];

export function update(changes) {
  const changed = Object.keys(changes).filter((key) => state[key] !== changes[key]);
  Object.assign(state, changes);
  for (const { keys, redraw } of watchers) {
    if (keys.some((key) => changed.includes(key))) redraw();
  }
}

/** Call `redraw` now, and whenever one of `keys` changes. */
export function watch(keys, redraw) {
  watchers.push({ keys, redraw });
  redraw();
}
