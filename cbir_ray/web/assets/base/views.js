// The page's views, and the badges that other features put on hits.

import { byId, h } from "./dom.js";
import { state, update, watch } from "./state.js";

export const hitBadges = [];

/** Add a tab to the header. `open(element)` is called each time that the tab is chosen. */
export function addView(id, title, open = () => {}) {
  const element = byId(id) ?? h("main.view", { id });
  if (!element.isConnected) byId("notices").before(element);
  const tab = h("button.tab", { onclick: () => update({ view: id }) }, title);
  byId("views").append(tab);
  watch(["view"], () => {
    element.hidden = state.view !== id;
    tab.ariaCurrent = String(state.view === id);
    if (state.view === id) open(element);
  });
}

/** Put words on hits: `describe(hits)` resolves to a `{text, title}` or nothing for each. */
export function addHitBadge(describe) {
  hitBadges.push(describe);
}

addView("search", "Search");
