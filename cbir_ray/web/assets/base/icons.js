// The page's icons, and buttons that carry one.

import { h, svg } from "./dom.js";

const PATHS = {
  right: "M4 10.5l4 4 8-9",
  wrong: "M5 5l10 10M15 5L5 15",
  move: "M10 2v16M2 10h16M7.5 4.5L10 2l2.5 2.5M7.5 15.5L10 18l2.5-2.5M4.5 7.5L2 10l2.5 2.5M15.5 7.5L18 10l-2.5 2.5",
  box: "M3 7V3h4M13 3h4v4M17 13v4h-4M7 17H3v-4M10 7v6M7 10h6",
  image: "M3 4h14v12H3zM3 13l4-4 4 4 2-2 4 4M13 7.5v.01",
  plus: "M10 4v12M4 10h12",
  minus: "M4 10h12",
  fit: "M3 8V3h5M17 12v5h-5M3 3l5 5M17 17l-5-5",
  tissue: "M10 3l7 4-7 4-7-4zM3 12l7 4 7-4",
  heat: "M10 2c0 4 5 5 5 10a5 5 0 0 1-10 0c0-2 1-3 2-4 0 2 1 2 1.5 2C9.5 8 8 5 10 2z",
  undo: "M7 4L3 8l4 4M3 8h9a4 4 0 0 1 0 8H8",
  link: "M8.5 11.5l3-3M9 6l1.5-1.5a3.5 3.5 0 0 1 5 5L14 11M11 14l-1.5 1.5a3.5 3.5 0 0 1-5-5L6 9",
  download: "M10 3v10M6 9l4 4 4-4M4 17h12",
  upload: "M10 13V3M6 7l4-4 4 4M4 17h12",
  search: "M9 3a6 6 0 1 0 0 12A6 6 0 0 0 9 3zM13.5 13.5L17 17",
  tag: "M3 3h7l7 7-7 7-7-7zM6.5 6.5v.01",
  slides: "M3 4h14v12H3zM8 4v12",
};

export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}

/** Make a button that shows only an icon. `key` is its shortcut, for the tooltip. */
export function iconButton(name, label, onclick, key) {
  const title = key ? `${label} (${key})` : label;
  return h("button.quiet.square", { "aria-label": label, title, onclick }, icon(name));
}
