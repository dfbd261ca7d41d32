// Labelling a grid's points, with one key for each type. Each label is saved as it is given.

import { json, route } from "../base/api.js";
import { h, show } from "../base/dom.js";
import { download } from "../base/files.js";
import { bind } from "../base/keys.js";
import { saved, saver } from "../base/saving.js";
import {
  follow,
  otherAuthor,
  tellNotUndone,
  tellOverruled,
  tellOverruling,
} from "../base/sharing.js";
import { state } from "../base/state.js";
import { thumbnail } from "../base/thumbnails.js";
import { count } from "../base/words.js";
import { showPlace } from "../stage/stage.js";
import { inContext } from "./context.js";
import { removeButton } from "./forms.js";
import { KEYS, keepOnly, shareText, swatch, typeColour, typeNames } from "./types.js";

const AHEAD = 3;
let current = null;

/** A mark is `[index, label]`. */
const grids = saver("grids", Object.fromEntries, (id, summary, marks) => {
  if (current?.grid.id === id) current.settled(summary, marks);
});

follow(
  () =>
    state.view === "atlas" && current?.picture.isConnected && route`v1/grids/${current.grid.id}`,
  (grid) => current.refresh(grid),
);

class Labelling {
  constructor(grid, known, changed) {
    Object.assign(this, { grid, known, changed, points: grid.points, types: typeNames(known) });
    /** Each point's label as the server has it. `points` also has those that are not yet saved. */
    this.stored = this.points.map(({ label }) => label);
    this.earlier = [];
    this.justLabelled = null;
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
    card.toggleAttribute("data-unsaved", label !== this.stored[index]);
    card.ariaCurrent = String(index === this.index);
  }

  select(index) {
    if (!this.points[index]) return;
    const before = this.index;
    this.index = index;
    this.justLabelled = null;
    this.paint(before);
    this.paint(index);
    this.cards[index].scrollIntoView({ block: "nearest" });
    this.drawPoint();
  }

  drawPoint() {
    const [{ index }, { slide }, { region, label }] = [this, this.grid, this.points[this.index]];
    const author = otherAuthor(this.points[index]);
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
      label && author && h("small", {}, `by ${author}`),
      h("button.quiet", { onclick: () => this.undo(), disabled: !this.earlier.length }, "Undo"),
      h("button.quiet", { onclick: () => showPlace({ slide, region }) }, "Show on the slide"),
    );
  }

  set(index, label) {
    Object.assign(this.points[index], { label, author: state.user });
    grids.save(this.grid.id, [[index, label]]);
    this.select(index);
  }

  label(label, index = this.index) {
    if (!this.points[index]) return;
    const point = this.points[index];
    this.earlier.push([index, point.label]);
    if (label === point.label) {
      this.select(index);
    } else {
      tellOverruling([point]);
      this.set(index, label);
    }
    if (!label) return;
    const next = this.nextOpen(index);
    this.select(next >= 0 ? next : Math.min(index + 1, this.points.length - 1));
    this.justLabelled = index;
  }

  /** Straight after a label the cursor has moved on, but it is that label which is meant. */
  clear() {
    this.label(null, this.justLabelled ?? this.index);
  }

  undo() {
    if (!this.earlier.length) return;
    const [index, label] = this.earlier.pop();
    if (label === this.points[index].label) this.select(index);
    else if (otherAuthor(this.points[index])) tellNotUndone();
    else this.set(index, label);
  }

  /** Take in the labels that others have given. */
  refresh(grid) {
    const differs = (index) => grid.points[index].label !== this.stored[index];
    const indexes = [...this.points.keys()].filter(differs);
    if (!indexes.length) return;
    const replaced = indexes.filter((index) => this.stored[index]);
    tellOverruled(replaced.map((index) => [this.points[index], grid.points[index]]));
    for (const index of indexes) this.points[index].author = grid.points[index].author;
    const marks = indexes.map((index) => [index, grid.points[index].label]);
    this.types = typeNames(marks.map(([, label]) => label));
    this.settled(grid, marks);
    this.drawPoint();
  }

  /** Show what became of some marks. The cursor stays, as the next key may be on its way. */
  settled(summary, marks) {
    if (summary) {
      for (const [index, label] of marks) this.stored[index] = label;
      this.grid = summary;
      this.drawLegend();
      this.changed(summary);
    }
    const unsaved = new Map(grids.unsaved(this.grid.id));
    for (const [index] of marks) {
      this.points[index].label = unsaved.has(index) ? unsaved.get(index) : this.stored[index];
      this.paint(index);
    }
    if (!summary) this.drawPoint();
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
  await saved();
  const grid = await json(route`v1/grids/${id}`);
  const work = new Labelling(grid, known, changed);
  current = work;
  const save = (format, text) => {
    const onclick = async () => {
      await saved();
      const body = { grids: [id], format, types: work.types };
      await download("v1/grid-files", { body }, `${grid.slide} grid`);
    };
    return h("button", { onclick }, text);
  };
  const about = `${count(grid.size, "point")}, ${Math.round(grid.step)} px apart, seed ${grid.seed}`;
  const keys = "Press a type’s key to label the point. ← → move, Backspace clears, Ctrl+Z undoes.";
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
const clear = onGrid((work) => work.clear());
const undo = onGrid((work) => work.undo());

bind(KEYS, "", byKey, "atlas");
bind(["1", "2", "3"], "Label the grid point with the type that has this key", byKey, "atlas");
bind(["ArrowLeft", "ArrowRight"], "The previous or next point", step, "atlas");
bind(["Backspace", "Delete"], "Clear the label just given, or else this point’s", clear, "atlas");
bind(["Ctrl+Z"], "Undo", undo, "atlas");
