// The boxes on the slide: examples, labels, and the gallery's cards with their numbers.

import { byId, show, svg } from "../base/dom.js";
import { examplesOf, placeKey } from "../base/places.js";
import { state, update, watch } from "../base/state.js";
import { cards, verdictOf } from "../search/cards.js";
import { onMove, pointOf, viewer } from "./stage.js";

const MOST_NUMBERED = 300;
const layer = svg("g");
byId("boxes").append(layer);

const here = (place) => place.slide === state.slide && !place.peer && !place.lost;

function tag(text, { x, y }) {
  const width = 10 + 7.5 * text.length;
  const flag = svg(
    "g",
    { class: "tag" },
    svg("rect", { x: -1, y: -19, width, height: 18, rx: 3 }),
    svg("text", { x: width / 2 - 1, y: -6 }, text),
  );
  return svg("g", { transform: `translate(${x} ${y})` }, flag);
}

function box(place, kind, text) {
  const selected = placeKey(place) === state.selected ? "selected" : "";
  return svg(
    "g",
    { class: `box ${kind} ${selected}` },
    svg("rect", { class: "halo", ...place.region }),
    svg("rect", { class: "outline", ...place.region }),
    text && tag(text, place.region),
  );
}

function redraw() {
  const listed = cards();
  const examples = state.session ? examplesOf(state.session.query).filter(here) : [];
  const drawn = new Set(listed.map(placeKey));
  const labels = [...state.labels].filter(([key, label]) => here(label) && !drawn.has(key));
  const numbered = listed.map((card, index) => {
    const text = index < MOST_NUMBERED && card.rank;
    return here(card) && box(card, verdictOf(card) ?? "hit", text);
  });
  show(
    layer,
    labels.map(([, label]) => box(label, verdictOf(label))),
    numbered.reverse(),
    examples.map((example) => box(example, "example", state.tab !== "counts" && "Query")),
  );
}

watch(["slide", "session", "labels", "page", "counts", "tab", "selected"], redraw);

onMove(({ scale, x, y }) => {
  layer.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  layer.style.setProperty("--unzoom", 1 / scale);
});

viewer.addHandler("canvas-click", ({ quick, originalEvent }) => {
  const point = pointOf(originalEvent);
  const under = ({ region: { x, y, width, height } }) =>
    new OpenSeadragon.Rect(x, y, width, height).containsPoint(point);
  const card = quick && cards().filter(here).find(under);
  if (card) update({ selected: placeKey(card) });
});
