// The Atlas tab: the library's atlases and grids, beside whichever of them is open.

import { json } from "../base/api.js";
import { h, show, wrapped } from "../base/dom.js";
import { addView } from "../base/views.js";
import { count, number } from "../base/words.js";
import "./badges.js";
import { askForAtlas, askForGrids } from "./forms.js";
import { labelling } from "./labelling.js";
import { overview } from "./overview.js";

const REMEMBERED = "cbir-ray atlas page";
const shelf = h("aside.shelf", { "aria-label": "Atlases and grids" });
const page = h("section.atlas-page");
let atlases = [];
let grids = [];
let shown = null;

const labelled = (grid) => grid.fractions.reduce((sum, { points }) => sum + points, 0);

function entry(key, title, detail) {
  const attributes = { "aria-current": String(key === shown), onclick: () => open(key) };
  const facts = h("span.facts", {}, h("strong", {}, wrapped(title)), h("small", {}, detail));
  return h("button.slide", attributes, facts);
}

function drawShelf() {
  const build = () =>
    askForAtlas(grids.filter(labelled), !atlases.length, (name) => load(`atlas ${name}`));
  const sample = () => askForGrids((id) => load(`grid ${id}`));
  show(
    shelf,
    h("div.heading", {}, h("h3", {}, "Atlases"), h("button", { onclick: build }, "Build…")),
    atlases.map(({ name, types }) => entry(`atlas ${name}`, name, count(types.length, "type"))),
    h("div.heading", {}, h("h3", {}, "Grids"), h("button", { onclick: sample }, "New grid…")),
    grids.map((grid) =>
      entry(`grid ${grid.id}`, grid.slide, `${number(labelled(grid))} of ${grid.size} labelled`),
    ),
  );
}

const welcome = () =>
  h(
    "div.atlas-welcome",
    {},
    h("h2", {}, "An atlas is a reference set of patches for each tissue type"),
    h(
      "ol",
      {},
      h("li", {}, "Lay a grid over some slides. Its start is random, so the sample is unbiased."),
      h("li", {}, "Label its points, with one key for each type."),
      h("li", {}, "Build the atlas, and compare new slides and search hits with it."),
    ),
  );

function gridChanged(changed) {
  grids = grids.map((grid) => (grid.id === changed.id ? changed : grid));
  drawShelf();
}

async function open(key) {
  const atlas = atlases.find(({ name }) => `atlas ${name}` === key);
  const grid = grids.find(({ id }) => `grid ${id}` === key);
  shown = key;
  sessionStorage.setItem(REMEMBERED, key);
  drawShelf();
  const known = [
    ...atlases.flatMap(({ types }) => types),
    ...grids.flatMap(({ fractions }) => fractions),
  ].map(({ label }) => label);
  show(page);
  let content = welcome();
  if (atlas) content = await overview(atlas, grids, load);
  if (grid) content = await labelling(grid.id, known, gridChanged, load);
  if (shown === key) show(page, content);
}

/** Fetch the lists again, and open `wanted`. Coming back to the tab leaves its page as it was. */
async function load(wanted) {
  const before = JSON.stringify(atlases);
  [{ atlases }, { grids }] = await Promise.all([json("v1/atlases"), json("v1/grids")]);
  const keys = [
    ...atlases.map(({ name }) => `atlas ${name}`),
    ...grids.map(({ id }) => `grid ${id}`),
  ];
  const key = [wanted, sessionStorage.getItem(REMEMBERED), ...keys].find((k) => keys.includes(k));
  const rebuilt = key?.startsWith("atlas ") && JSON.stringify(atlases) !== before;
  if (wanted || key !== shown || rebuilt) await open(key);
  else drawShelf();
}

addView("atlas", "Atlas", (element) => {
  if (!shelf.isConnected) show(element, shelf, page);
  load();
});
