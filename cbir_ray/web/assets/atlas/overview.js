// One atlas: its map, its types, how well it does on other cases, and a slide compared with it.

import { json, route } from "../base/api.js";
import { openDialog } from "../base/dialog.js";
import { h, menu, show } from "../base/dom.js";
import { download } from "../base/files.js";
import { state } from "../base/state.js";
import { count, percent, some } from "../base/words.js";
import { removeButton } from "./forms.js";
import { drawMap } from "./map.js";
import { shareText, swatch } from "./types.js";

const UNLIKE_COLOUR = "#5c6b77";

function showReport({ report, why_no_report: why }) {
  if (!report) return openDialog("Accuracy", h("p", {}, why));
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
export async function overview(atlas, removed) {
  sessionStorage.setItem("cbir-ray atlas", atlas.name);
  const path = route`v1/atlases/${atlas.name}`;
  const { patches } = await json(`${path}/patches`);
  const colours = new Map(atlas.types.map(({ label, colour }) => [label, colour]));
  const colourOf = (label) => colours.get(label) ?? UNLIKE_COLOUR;
  const [chart, preview, result] = [h("div.chart"), h("div.preview"), h("div")];
  const draw = (placed) => show(chart, drawMap(patches, placed, colourOf, preview));
  const classify = async (slide) => {
    show(result, slide && h("progress", { "aria-label": "Classifying" }));
    if (!slide) return draw([]);
    const body = { slides: [slide] };
    const { slides } = await json(`${path}/classify`, { body }).finally(() => show(result));
    if (choice.value !== slide) return;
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
      h("button", { onclick: () => showReport(atlas) }, accuracy),
      h("button", { onclick: () => download(`${path}/export`) }, "Download patches"),
      removeButton("this atlas", path, removed),
    ),
    h(
      "div.overview",
      {},
      chart,
      h("aside", {}, choice, result, preview, h("h3", {}, "Patches kept"), h("div", {}, types)),
    ),
  ];
}
