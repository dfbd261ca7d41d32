// Find all's counts per slide, and one session's share of the matches of two.

import { json } from "../base/api.js";
import { clipped, h, menu } from "../base/dom.js";
import { state, update, watch } from "../base/state.js";
import { count, number, percent } from "../base/words.js";
import { showPlace } from "../stage/stage.js";
import { work } from "./work.js";

const MOST_ROWS = 500;
let rows = new Map();

async function compareWith(id, name) {
  const { counts, session } = state;
  if (!id) return update({ counts: { ...counts, other: null } });
  await work("Counting the other session…", async (ask) => {
    const other = await ask.job({ session: id, find_all: { within: session.query.within } });
    const bySlide = new Map(other.slides.map((slide) => [slide.slide, slide.count]));
    const missing = [...counts.missing, ...other.missing];
    const complete = counts.complete && other.complete;
    update({ counts: { ...counts, missing, complete, other: { id, name, bySlide } } });
  });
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
    h("th", { scope: "row" }, h("button.bare", { title: slide }, clipped(slide))),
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
