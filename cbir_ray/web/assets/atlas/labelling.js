// Labelling a grid's points, with one key for each type. Each label is saved as it is given.

import { json, route } from "../base/api.js";
import { h, show } from "../base/dom.js";
import { download } from "../base/files.js";
import { bind } from "../base/keys.js";
import { state } from "../base/state.js";
import { thumbnail } from "../base/thumbnails.js";
import { count } from "../base/words.js";
import { showPlace } from "../stage/stage.js";
import { removeButton } from "./forms.js";
import { KEYS, keepOnly, shareText, swatch, typeColour, typeNames } from "./types.js";

const CONTEXT = 2;
const AHEAD = 3;
let current = null;

/** The patch, framed within its surroundings. */
function inContext(slide, region) {
  const { bounds } = state.slides.get(slide);
  const side = Math.min(CONTEXT * region.width, bounds.width, bounds.height);
  const start = (at, length, from, extent) =>
    Math.round(Math.min(Math.max(from, at + (length - side) / 2), from + extent - side));
  const x = start(region.x, region.width, bounds.x, bounds.width);
  const y = start(region.y, region.height, bounds.y, bounds.height);
  const [left, top, width, height] = [region.x - x, region.y - y, region.width, region.height].map(
    (length) => `${(100 * length) / side}%`,
  );
  const picture = thumbnail({ slide, region: { x, y, width: side, height: side } }, 512);
  return h("div.context", {}, picture, h("span.frame", { style: { left, top, width, height } }));
}

class Labelling {
  constructor(grid, known, changed) {
    Object.assign(this, { grid, known, changed, points: grid.points, types: typeNames(known) });
    this.saving = Promise.resolve();
    this.contexts = new Map();
    this.picture = h("div.pictures");
    this.caption = h("p.row", {}, "No point fell on tissue. Try a new grid with a shorter step.");
    this.legend = h("div.types");
    this.cards = this.points.map(({ region }, index) =>
      h(
        "button.bare.point",
        { onclick: () => this.select(index) },
        thumbnail({ slide: grid.slide, region }, 64),
      ),
    );
    this.index = Math.max(0, this.nextOpen(-1));
    for (const index of this.points.keys()) this.paint(index);
    this.select(this.index);
    this.drawLegend();
  }

  nextOpen(after) {
    const later = this.points.findIndex(({ label }, index) => index > after && !label);
    return later >= 0 ? later : this.points.findIndex(({ label }) => !label);
  }

  paint(index) {
    const [card, { label }] = [this.cards[index], this.points[index]];
    card.style.borderColor = label ? typeColour(this.types.indexOf(label)) : "";
    card.title = `Point ${index + 1}: ${label ?? "no label"}`;
    card.ariaLabel = card.title;
    card.ariaCurrent = String(index === this.index);
  }

  select(index) {
    if (!this.points[index]) return;
    const [before, { slide }, { region, label }] = [this.index, this.grid, this.points[index]];
    this.index = index;
    this.paint(before);
    this.paint(index);
    this.cards[index].scrollIntoView({ block: "nearest" });
    // The next few lie under this one, so that they have loaded when their turn comes.
    const wanted = this.points.slice(index, index + AHEAD).reverse();
    this.contexts = new Map(
      wanted.map((point) => [point, this.contexts.get(point) ?? inContext(slide, point.region)]),
    );
    show(this.picture, [...this.contexts.values()]);
    show(
      this.caption,
      h("strong", {}, `Point ${index + 1} of ${this.points.length}`),
      h("span.chip", {}, label ?? "no label"),
      h("button.quiet", { onclick: () => showPlace({ slide, region }) }, "Show on the slide"),
    );
  }

  label(label) {
    const { index } = this;
    const point = this.points[index];
    if (!point) return;
    const before = point.label;
    point.label = label;
    const next = label ? this.nextOpen(index) : index;
    this.select(next >= 0 ? next : Math.min(index + 1, this.points.length - 1));
    const save = async () => {
      try {
        const body = { labels: { [index]: label } };
        this.grid = await json(route`v1/grids/${this.grid.id}/labels`, { body });
      } catch (error) {
        point.label = before;
        this.select(index);
        throw error;
      }
      this.drawLegend();
      this.changed(this.grid);
    };
    // One after another, so that the last label given to a point is the one that stands.
    const saved = this.saving.then(save);
    this.saving = saved.catch(() => {});
    saved.then();
  }

  drawLegend() {
    const rows = this.types.map((name, number) => {
      const share = this.grid.fractions.find(
        ({ label }) => label.toLowerCase() === name.toLowerCase(),
      );
      return h(
        "button.type",
        { title: name, onclick: () => this.label(name) },
        KEYS[number] && h("kbd", {}, KEYS[number]),
        swatch(typeColour(number)),
        h("span.name", {}, name),
        share && h("small", {}, shareText(share.fraction, share.error)),
      );
    });
    show(this.legend, rows.length ? rows : h("p.hint", {}, "Name a type to give it a key."));
  }

  typeField() {
    const input = h("input", {
      placeholder: "Add a type",
      "aria-label": "Add a type",
      maxlength: 200,
    });
    const onsubmit = (event) => {
      event.preventDefault();
      this.types = typeNames([input.value.trim()]);
      input.value = "";
      input.blur();
      this.drawLegend();
    };
    const onclick = () => {
      const used = new Set([...this.known, ...this.points.map(({ label }) => label)]);
      this.types = keepOnly(this.types.filter((name) => used.has(name)));
      for (const index of this.points.keys()) this.paint(index);
      this.drawLegend();
    };
    const forget = h("button.quiet", { type: "button", onclick }, "Forget unused types");
    return h("form", { onsubmit }, input, forget);
  }
}

/** Make the page of one grid. `changed` gets the grid's summary after each label. */
export async function labelling(id, known, changed, removed) {
  const grid = await json(route`v1/grids/${id}`);
  const work = new Labelling(grid, known, changed);
  current = work;
  const save = (format, text) => {
    const body = () => ({ grids: [id], format, types: work.types });
    return h("button", { onclick: () => download("v1/grid-files", { body: body() }) }, text);
  };
  const about = `${count(grid.size, "point")}, ${Math.round(grid.step)} px apart, seed ${grid.seed}`;
  const keys = "Press a type’s key to label the point. ← → move, Backspace clears.";
  return [
    h(
      "header",
      {},
      h("h2", {}, grid.slide),
      h("small", {}, about),
      [save("geojson", "For QuPath"), save("xml", "For ImageScope"), save("csv", "CSV")],
      removeButton("this grid and its labels", route`v1/grids/${id}`, removed),
    ),
    h(
      "div.labelling",
      {},
      h("div.judged", {}, work.caption, work.picture),
      h("aside", {}, h("h3", {}, "Types"), work.legend, work.typeField(), h("p.hint", {}, keys)),
      h("div.points", {}, work.cards),
    ),
  ];
}

const onGrid = (action) => (key) =>
  current?.picture.isConnected && current.points.length ? action(current, key) : false;

const byKey = onGrid((work, key) => {
  const name = work.types[KEYS.indexOf(key)];
  return name ? work.label(name) : false;
});
const step = onGrid((work, key) => work.select(work.index + (key === "ArrowLeft" ? -1 : 1)));
const clear = onGrid((work) => work.label(null));

bind(KEYS, "", byKey, "atlas");
bind(["1", "2", "3"], "Label the grid point with the type that has this key", byKey, "atlas");
bind(["ArrowLeft", "ArrowRight"], "The previous or next point", step, "atlas");
bind(["Backspace", "Delete"], "Clear the point’s label", clear, "atlas");
