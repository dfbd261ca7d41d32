// Find all's counts per slide, and one session's share of the matches of two.

import { json } from "../base/api.js";
import { h, menu, wrapped } from "../base/dom.js";
import { state, update, watch } from "../base/state.js";
import { count, number, percent } from "../base/words.js";
import { showPlace } from "../stage/stage.js";
import { fingerprint } from "./labels.js";
import { work } from "./work.js";

const MOST_ROWS = 500;
let rows = new Map();

export const isOutOfDate = () => state.counts.taught !== fingerprint();

// A slide that has been removed is no longer counted, and labels on it no longer teach.
watch(["slides"], () => {
  const slides = state.counts?.slides.filter(({ slide }) => state.slides.has(slide));
  if (slides?.length === state.counts?.slides.length) return;
  const total = slides.reduce((sum, slide) => sum + slide.count, 0);
  update({ counts: { ...state.counts, slides, total, taught: null } });
});

async function compareWith(id, name) {
  // The column is empty until its own numbers come.
  const asked = id ? { id, name, bySlide: new Map(), missing: [] } : null;
  const show = (other) => update({ counts: { ...state.counts, other } });
  const isWaiting = () => state.counts?.other === asked;
  show(asked);
  if (!asked) return;
  await work("Counting the other session…", async (ask) => {
    const { within } = state.session.query;
    const { slides, missing } = await ask.job({ session: id, find_all: { within } });
    const bySlide = new Map(slides.map((slide) => [slide.slide, slide.count]));
    if (isWaiting()) show({ ...asked, bySlide, missing });
  }).finally(() => isWaiting() && show(null));
}

async function offerSessions(holder) {
  const { sessions } = await json("v1/sessions");
  const others = sessions.filter(({ id, name }) => name && id !== state.session?.id);
  const names = new Map(others.map(({ id, name }) => [id, name]));
  if (!names.size) return;
  const options = [["", "Compare with…"], ...names];
  const choose = (id) => compareWith(id, names.get(id));
  holder.append(menu("Compare with a named session", options, state.counts?.other?.id, choose));
}

function row({ slide, count: found }, most, other) {
  const theirs = other?.bySlide.get(slide);
  const bar = h("span.bar", { style: { width: percent(found / (most || 1)) } });
  return h(
    "tr",
    { onclick: () => showPlace({ slide }) },
    h("th", { scope: "row" }, h("button.bare", { title: slide }, wrapped(slide))),
    h("td", {}, number(found)),
    other
      ? [
          h("td", {}, theirs == null ? "–" : number(theirs)),
          h("td", {}, found + theirs > 0 ? percent(found / (found + theirs)) : "–"),
        ]
      : h("td.chart", {}, bar),
  );
}

function highlight() {
  for (const [slide, element] of rows) element.ariaCurrent = String(slide === state.slide);
}
watch(["slide"], highlight);

let built = { counts: null, table: null };

export function countsTable() {
  const { counts } = state;
  if (built.counts === counts) return built.table;
  const { slides, total, other } = counts;
  const ranked = slides.toSorted((a, b) => b.count - a.count).slice(0, MOST_ROWS);
  rows = new Map(ranked.map((slide) => [slide.slide, row(slide, ranked[0].count, other)]));
  highlight();
  const withSome = slides.filter((slide) => slide.count).length;
  const where = ` in ${number(withSome)} of ${count(slides.length, "slide")}`;
  const heading = h(
    "div.row",
    {},
    h("p", {}, h("strong", {}, count(total, "match", "matches")), where),
  );
  offerSessions(heading);
  const titles = ["Slide", "Matches", ...(other ? [other.name, "Share"] : [""])];
  const head = h(
    "thead",
    {},
    h(
      "tr",
      {},
      titles.map((title) => h("th", { title }, title)),
    ),
  );
  const table = h(
    "div.counts",
    {},
    heading,
    h("div.scroll", {}, h("table", {}, head, h("tbody", {}, [...rows.values()]))),
    h(
      "p.hint",
      {},
      slides.length > MOST_ROWS && `These are the first ${MOST_ROWS} slides; an export has all. `,
      "Below are the open slide’s matches. Mark any that are wrong, and find all again.",
    ),
  );
  built = { counts, table };
  return table;
}
