// Regions from QuPath, ImageScope or a table, as the examples or the labels of a session.

import { json, Problem } from "../base/api.js";
import { form, openDialog } from "../base/dialog.js";
import { h, menu } from "../base/dom.js";
import { chooseFile, toBase64 } from "../base/files.js";
import { tell } from "../base/notices.js";
import { state, update } from "../base/state.js";
import { thumbnail } from "../base/thumbnails.js";
import { count, some } from "../base/words.js";
import { showPlace } from "../stage/stage.js";
import { mark } from "./labels.js";
import { search } from "./session.js";

export const ANNOTATIONS = [".geojson", ".json", ".xml", ".ndpa", ".csv", ".gz", ".zip"];
const SAMPLES = 3;
/** The most examples that the server takes in one query. */
const MOST_EXAMPLES = 51;

/** What a class starts as. The classes `right` and `wrong` are those of our own exports. */
function firstUse(name, classes) {
  if (name === "wrong") return "wrong";
  if (name === "right" || classes.size === 1) return state.session ? "right" : "example";
  return "";
}

function classRow(name, places, classes) {
  const uses = [
    ["", "Leave out"],
    ["example", "Search for these"],
    ["right", "Mark right"],
    ["wrong", "Mark wrong"],
  ];
  const use = menu(`Use of ${name}`, uses, firstUse(name, classes));
  const samples = places.slice(0, SAMPLES).map((place) => thumbnail(place, 40));
  const about = h(
    "span",
    {},
    h("strong", {}, name),
    h("small", {}, count(places.length, "region")),
  );
  return { use, places, element: h("div.class", {}, samples, about, use) };
}

async function apply(rows, dialog) {
  const chosen = (use) =>
    rows
      .filter((row) => row.use.value === use)
      .flatMap((row) => row.places.map(({ slide, region }) => ({ slide, region })));
  const [examples, right, wrong] = ["example", "right", "wrong"].map(chosen);
  if (!examples.length && !state.session) throw new Problem("Choose a class to search for.");
  if (examples.length) {
    const rest = examples.splice(MOST_EXAMPLES);
    await search(examples);
    right.push(...rest);
    if (rest.length)
      tell(`The first ${MOST_EXAMPLES} regions are the examples. The others are marked right.`);
    showPlace(examples[0]);
  }
  if (right.length) mark(right, true);
  if (wrong.length) mark(wrong, false);
  if (right.length + wrong.length) update({ tab: "labels" });
  dialog.close();
}

export async function importAnnotations(file) {
  const body = { name: file.name, data: await toBase64(file), fallback_slide: state.slide };
  const { regions } = await json("v1/annotations", { body });
  if (!regions.length) throw new Problem(`There are no regions in ${file.name}.`);
  const classes = Map.groupBy(regions, ({ label }) => label ?? "No class");
  const rows = Array.from(classes, ([name, places]) => classRow(name, places, classes));
  const slides = [...new Set(regions.map(({ slide }) => slide))];
  const content = form(
    () => apply(rows, dialog),
    h("p", {}, `${file.name} has ${count(regions.length, "region")}, placed on ${some(slides)}.`),
    h(
      "div.classes",
      {},
      rows.map(({ element }) => element),
    ),
    h("div.actions", {}, h("button.primary", {}, "Import")),
  );
  const dialog = openDialog("Import annotations", content);
}

export const chooseAnnotations = async () =>
  importAnnotations(await chooseFile(ANNOTATIONS.join()));
