// The library's slides: pictures, tags and indexing state, narrowed by a search.

import { isOpen, json, Problem } from "./base/api.js";
import { byId, h, show, wrapped } from "./base/dom.js";
import { bind } from "./base/keys.js";
import { report } from "./base/notices.js";
import { state, update, watch } from "./base/state.js";
import { thumbnail } from "./base/thumbnails.js";
import { count, number, progressOf, size } from "./base/words.js";
import { showPlace } from "./stage/stage.js";

const AT_A_TIME = 100;
const POLL_MS = 4000;
const STATES = { indexing: "Indexing…", "no tissue": "No tissue found" };

const [filter, list] = ["slide-filter", "slide-list"].map(byId);
let limit = AT_A_TIME;
let rows = new Map();
let known = "";
let poll = null;

function progress(job) {
  const bar = h("progress", { value: job.progress, "aria-label": "Indexing" });
  return h("div.note", {}, `Indexing ${job.slide ?? ""}`, h("small", {}, progressOf(job)), bar);
}

/** Fetch the slides, and keep doing so for as long as some are still to come. */
export async function loadSlides() {
  const { jobs } = await json("v1/jobs");
  const { slides } = await json("v1/slides");
  const indexing = jobs.filter((job) => job.kind === "index" && isOpen(job));
  show(byId("indexing"), indexing.map(progress));
  if (JSON.stringify(slides) !== known) {
    known = JSON.stringify(slides);
    slides.sort((a, b) => a.id.localeCompare(b.id, "en", { numeric: true }));
    const byName = new Map(slides.map((slide) => [slide.id, slide]));
    const gone = state.slide && !byName.has(state.slide);
    if (gone) report(new Problem(`The slide ${state.slide} has been removed from the library.`));
    update({ slides: byName, slide: gone ? null : state.slide });
  }
  clearTimeout(poll);
  if (indexing.length || !slides.length || slides.some((slide) => slide.state === "indexing")) {
    poll = setTimeout(loadSlides, POLL_MS);
  }
}

function matches(slide) {
  const tags = Object.entries(slide.tags).flat();
  const text = [slide.id, slide.case, STATES[slide.state], ...tags].join(" ").toLowerCase();
  const words = filter.value.toLowerCase().split(/\s+/);
  return words.every((word) => text.includes(word));
}

function row(slide) {
  const tags = Object.entries(slide.tags).map(([key, value]) =>
    h("span.chip", { title: `${key}: ${value}` }, value),
  );
  return h(
    "button.slide",
    { title: slide.id, onclick: () => showPlace({ slide: slide.id }) },
    thumbnail({ slide: slide.id, region: slide.bounds }, 56),
    h(
      "span.facts",
      {},
      h("strong", {}, wrapped(slide.id)),
      h("small", {}, slide.case ? `Case ${slide.case}` : size(slide.bounds, slide.mpp)),
      h(
        "span.chips",
        {},
        STATES[slide.state] && h("span.chip.warn", {}, STATES[slide.state]),
        tags,
      ),
    ),
  );
}

function highlight() {
  for (const [id, element] of rows) element.ariaCurrent = String(id === state.slide);
  rows.get(state.slide)?.scrollIntoView({ block: "nearest" });
}

function redraw() {
  const all = [...(state.slides?.values() ?? [])];
  const found = all.filter(matches);
  const more = () => {
    limit += AT_A_TIME;
    redraw();
  };
  rows = new Map(found.slice(0, limit).map((slide) => [slide.id, row(slide)]));
  rows.get(state.slide)?.setAttribute("aria-current", "true");
  byId("slide-count").textContent =
    (found.length < all.length ? `${number(found.length)} of ` : "") + count(all.length, "slide");
  show(
    list,
    [...rows.values()],
    found.length > limit && h("button.more", { onclick: more }, "More slides"),
    all.length > 0 && !found.length && h("p.hint", {}, "No name, case or tag matches."),
  );
  byId("empty-library").hidden = state.slides?.size !== 0;
}

watch(["slides"], redraw);
watch(["slide"], highlight);
watch(["slides", "slide"], () => {
  byId("no-slide").hidden = Boolean(state.slide) || !state.slides?.size;
});
filter.addEventListener("input", redraw);
filter.addEventListener("keydown", ({ key }) => {
  if (key === "Enter") list.querySelector(".slide")?.click();
  if (key === "Enter" || key === "Escape") filter.blur();
});
bind(["/"], "Find a slide", () => filter.focus());
byId("index-command").textContent = `cbir-ray index PATH --server ${new URL(".", location)}`;
// Slides may have been added or removed from the command line meanwhile.
addEventListener("focus", loadSlides);
addEventListener("slidemissing", loadSlides);
