// Where and how to search: the menus, and the query fields that they stand for.

import { h, menu } from "../base/dom.js";
import { state, update } from "../base/state.js";
import { filterControls } from "./filters.js";

const EXCLUDE = { library: "region", "other slides": "slide", "other cases": "case" };
const KINDS = [
  ["", "Object or tissue"],
  ["object", "One object"],
  ["texture", "A kind of tissue"],
];
const METHODS = [
  ["dense", "Fast search"],
  ["hah", "Ring histograms (slow)"],
  ["gabor", "Gabor texture (slow)"],
  ["cooc", "Co-occurrence (slow)"],
];

/** The fields that the menus give a query for these examples. */
export function queryOptions(examples) {
  const { where, kind, method, slide = state.slide, others } = state.scope;
  const within = { ...state.scope.within, ...(where === "slide" && { slide: [slide] }) };
  // An image has no slide or case of its own to leave out.
  const exclude = (examples.some((example) => example.slide) && EXCLUDE[where]) || "region";
  return { exclude, within, kind: kind || null, method, ...others };
}

/** The menus' settings for a stored query. What they cannot show is carried in `others`. */
export function scopeOf({ exclude, within, kind, method, per_slide, per_case, feedback, peers }) {
  const { slide, ...tags } = within;
  const one = slide?.length === 1 && exclude === "region";
  return {
    where: one
      ? "slide"
      : (Object.keys(EXCLUDE).find((key) => EXCLUDE[key] === exclude) ?? "library"),
    slide: one ? slide[0] : undefined,
    within: one ? tags : within,
    kind: kind ?? "",
    method,
    others: { per_slide, per_case, feedback, peers },
  };
}

export function scopeMenus(changed) {
  const slides = [...(state.slides?.values() ?? [])];
  const { where, within, kind, method, slide = state.slide } = state.scope;
  const set = (changes) => {
    update({ scope: { ...state.scope, ...changes } });
    changed();
  };
  const elsewhere = where === "slide" && slide !== state.slide;
  const places = [
    ["library", "Whole library"],
    ["slide", "This slide", !state.slide],
    ...(elsewhere ? [["kept", `Only ${slide}`]] : []),
    ["other slides", "Other slides"],
    ["other cases", "Other cases", !slides.some((other) => other.case)],
  ];
  return [
    menu("Where to search", places, elsewhere ? "kept" : where, (value) =>
      set({ where: value, slide: undefined }),
    ),
    method === "dense" && menu("What the box holds", KINDS, kind, (value) => set({ kind: value })),
    menu("Method", METHODS, method, (value) => set({ method: value })),
    h(
      "div.filters",
      {},
      filterControls(within, (value) => set({ within: value })),
    ),
  ];
}
