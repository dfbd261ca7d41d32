// A slide's case and tags, and the user's choice of how the gallery uses them.

import { openDialog } from "../base/dialog.js";
import { h } from "../base/dom.js";
import { state, update } from "../base/state.js";

const REMEMBERED = "cbir-ray display";
update({ display: { ...state.display, ...JSON.parse(localStorage.getItem(REMEMBERED)) } });

/** The case and tags of a slide or a hit, by name. */
export const factsOf = (owner) =>
  new Map(Object.entries({ case: owner.case, ...owner.tags }).filter(([, value]) => value));

/** The names of all the facts that the library's slides have. */
export function factNames() {
  const names = new Set([...state.slides.values()].flatMap((slide) => [...factsOf(slide).keys()]));
  return [...names].sort();
}

/** A card's facts. The list of slides is fresher than a hit, and a label has none of its own. */
export const factsOfCard = (card) => factsOf((!card.peer && state.slides.get(card.slide)) || card);

function change(changes) {
  update({ display: { ...state.display, ...changes } });
  localStorage.setItem(REMEMBERED, JSON.stringify(state.display));
}

function tick(text, checked, changed) {
  const onchange = ({ target }) => changed(target.checked);
  return h("label.choice", {}, h("input", { type: "checkbox", checked, onchange }), text);
}

export function askForDisplay() {
  const toggle = (name) => (on) => {
    const others = state.display.facts.filter((other) => other !== name);
    change({ facts: on ? [...others, name] : others });
  };
  const { facts, byCase } = state.display;
  const ticks = factNames().map((name) => tick(name, facts.includes(name), toggle(name)));
  const none = h("p.hint", {}, "No slide has a case or a tag.");
  const content = h(
    "form",
    {},
    tick("Group the hits by case", byCase, (on) => change({ byCase: on })),
    h("fieldset", {}, h("legend", {}, "Show on each hit"), ticks.length ? ticks : none),
  );
  openDialog("Display", content);
}
