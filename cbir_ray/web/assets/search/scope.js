// Where and how to search: the menus, and the query fields that they stand for.

import { menu } from "../base/dom.js";
import { state, update } from "../base/state.js";
import { some } from "../base/words.js";

const MOST_VALUES = 200;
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
  const { where, tag, kind, method, slide = state.slide, others } = state.scope;
  const within = { ...(tag && JSON.parse(tag)), ...(where === "slide" && { slide: [slide] }) };
  // An image has no slide or case of its own to leave out.
  const exclude = (examples.some((example) => example.slide) && EXCLUDE[where]) || "region";
  return { exclude, within, kind: kind || null, method, ...others };
}

/** The menus' settings for a stored query. What they cannot show is carried in `others`. */
export function scopeOf({ exclude, within, kind, method, per_slide, per_case, feedback, peers }) {
  const { slide, ...tags } = within;
  const one = slide?.length === 1 && exclude === "region";
  const filter = one ? tags : within;
  return {
    where: one
      ? "slide"
      : (Object.keys(EXCLUDE).find((key) => EXCLUDE[key] === exclude) ?? "library"),
    slide: one ? slide[0] : undefined,
    tag: Object.keys(filter).length ? JSON.stringify(filter) : "",
    kind: kind ?? "",
    method,
    others: { per_slide, per_case, feedback, peers },
  };
}

const TESTS = { equals: "", contains: "contains ", not_equals: "not ", not_contains: "without " };

/** A filter's condition in words. It is a list of values, or has a list for each kind of test. */
function condition(values) {
  return Object.entries(Array.isArray(values) ? { equals: values } : values)
    .filter(([, texts]) => texts.length)
    .map(([test, texts]) => TESTS[test] + some(texts))
    .join(", ");
}

function tagRows(slides) {
  const pairs = slides.flatMap((slide) => Object.entries(slide.tags));
  const filters = [...Map.groupBy(pairs, ([key]) => key)].flatMap(([key, group]) => {
    const values = [...new Set(group.map(([, value]) => value))].sort();
    return values.slice(0, MOST_VALUES).map((value) => JSON.stringify({ [key]: [value] }));
  });
  const text = (filter) =>
    Object.entries(JSON.parse(filter))
      .map(([key, values]) => `${key}: ${condition(values)}`)
      .join("; ");
  return [...new Set([...filters, state.scope.tag])].filter(Boolean).map((f) => [f, text(f)]);
}

export function scopeMenus(changed) {
  const slides = [...(state.slides?.values() ?? [])];
  const { where, tag, kind, method, slide = state.slide } = state.scope;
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
  const tags = tagRows(slides);
  return [
    menu("Where to search", places, elsewhere ? "kept" : where, (value) =>
      set({ where: value, slide: undefined }),
    ),
    tags.length > 0 && menu("Tag", [["", "Any tag"], ...tags], tag, (value) => set({ tag: value })),
    method === "dense" && menu("What the box holds", KINDS, kind, (value) => set({ kind: value })),
    menu("Method", METHODS, method, (value) => set({ method: value })),
  ];
}
