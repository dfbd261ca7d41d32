// One atlas: its map, its types, how well it does on other cases, and a slide compared with it.

import { json, route } from "../base/api.js";
import { openDialog } from "../base/dialog.js";
import { h, menu, show } from "../base/dom.js";
import { download } from "../base/files.js";
import { inViewersWords } from "../base/refusals.js";
import { state } from "../base/state.js";
import { count, percent, some } from "../base/words.js";
import { chooseAtlas } from "./badges.js";
import { removeButton } from "./forms.js";
import { drawMap } from "./map.js";
import { shareText, swatch } from "./types.js";

const UNLIKE_COLOUR = "#5c6b77";

/** How many points have each type, in a form that can be compared. */
function tally(parts) {
  const fractions = parts.flatMap((part) => part.fractions);
  const byType = Map.groupBy(fractions, ({ label }) => label.toLowerCase());
  const total = (shares) => shares.reduce((sum, { points }) => sum + points, 0);
  return Array.from(byType, ([type, shares]) => `${type} ${total(shares)}`)
    .sort()
    .join();
}

/** A warning if the slides or grids are no longer those that the atlas was built from. */
function outOfDate(atlas, grids) {
  const bySlide = Map.groupBy(grids, ({ slide }) => slide);
  const differs = (built) =>
    !state.slides.has(built.slide) ||
    (bySlide.has(built.slide) && tally(bySlide.get(built.slide)) !== tally([built]));
  const slides = atlas.slides.filter(differs).map(({ slide }) => slide);
  const text =
    `The labels on ${some(slides)} are no longer those that this atlas was built from. ` +
    "Build it again to bring it and its accuracy up to date.";
  return slides.length > 0 && h("p.note.warn", {}, text);
}

function showReport({ report, why_no_report: why }, warning) {
  if (!report) return openDialog("Accuracy", h("p", {}, inViewersWords(why)));
  const { types, confusion, untestable } = report;
  const rows = confusion.map((counts, row) => {
    const total = counts.reduce((a, b) => a + b, 0) || 1;
    const cells = counts.map((n) =>
      h("td", { style: { background: `rgb(60 194 214 / ${n / total})` } }, n),
    );
    return h("tr", {}, h("th", { scope: "row" }, `${row + 1} ${types[row]}`), cells);
  });
  const columns = types.map((name, column) => h("th", { scope: "col", title: name }, column + 1));
  const summary =
    `${percent(report.accuracy)} of ${count(report.patches, "patch", "patches")} got the right ` +
    `type when their ${report.held_out} was held out of the atlas.`;
  return openDialog("Accuracy", [
    warning,
    h("p", {}, summary),
    untestable.length > 0 && h("p.hint", {}, `Too rare to test: ${some(untestable)}.`),
    h(
      "div.confusion",
      {},
      h("table", {}, h("tr", {}, h("th", {}, "Label \\ given"), columns), rows),
    ),
  ]);
}

function verdict({ label, fractions, errors, points }, colourOf) {
  if (!label) return h("p.note", {}, "This slide has no tissue.");
  const shares = Object.entries(fractions).map(([name, share]) =>
    typeRow(name, colourOf(name), shareText(share, errors[name])),
  );
  const about = ` over ${count(points.length, "point")}, drawn as rings`;
  return h("div.note.verdict", { role: "status" }, h("strong", {}, label), about, shares);
}

const typeRow = (name, colour, detail) =>
  h("div.type", {}, swatch(colour), h("span.name", {}, name), h("small", {}, detail));

/** Make the page of one atlas, which from now on is the one that hits are compared with. */
export async function overview(atlas, grids, removed) {
  chooseAtlas(atlas.name);
  const path = route`v1/atlases/${atlas.name}`;
  const { patches } = await json(`${path}/patches`);
  const colours = new Map(atlas.types.map(({ label, colour }) => [label, colour]));
  const colourOf = (label) => colours.get(label) ?? UNLIKE_COLOUR;
  const [chart, preview, result] = [h("div.chart"), h("div.preview"), h("div")];
  const draw = (placed) => show(chart, drawMap(patches, placed, colourOf, preview));
  let asking = null;
  const classify = async (slide) => {
    asking?.abort();
    asking = new AbortController();
    const { signal } = asking;
    draw([]);
    show(result, slide && h("progress", { "aria-label": "Classifying" }));
    if (!slide) return;
    const reply = json(`${path}/classify`, { body: { slides: [slide] }, signal });
    const { slides } = await reply.finally(() => signal.aborted || show(result));
    signal.throwIfAborted();
    show(result, verdict(slides[0], colourOf));
    draw(slides[0].points);
  };
  const slides = [["", "Compare a slide…"], ...Array.from(state.slides.keys(), (id) => [id, id])];
  const choice = menu("Compare a slide", slides, "", classify);
  const types = atlas.types.map(({ label, colour, kept, labelled }) =>
    typeRow(label, colour, `${kept} of ${labelled}`),
  );
  const accuracy = atlas.report ? `Accuracy ${percent(atlas.report.accuracy)}` : "Accuracy";
  draw([]);
  return [
    h(
      "header",
      {},
      h("h2", {}, atlas.name),
      h("small", {}, `${count(patches.length, "patch", "patches")} of ${atlas.patch} px`),
      h("button", { onclick: () => showReport(atlas, outOfDate(atlas, grids)) }, accuracy),
      h("button", { onclick: () => download(`${path}/export`) }, "Download patches"),
      removeButton("this atlas", path, removed),
    ),
    h(
      "div.overview",
      {},
      chart,
      h(
        "aside",
        {},
        outOfDate(atlas, grids),
        choice,
        result,
        preview,
        h("h3", {}, "Patches kept"),
        h("div", {}, types),
      ),
    ),
  ];
}
