// Drawing a box. The first one searches at once; in a session, a menu asks what the box is for.

import { byId, h, show } from "../base/dom.js";
import { icon } from "../base/icons.js";
import { bind } from "../base/keys.js";
import { regionBetween } from "../base/places.js";
import { state, update, watch } from "../base/state.js";
import { size } from "../base/words.js";
import { mark } from "../search/labels.js";
import { addExamples, search } from "../search/session.js";
import { onMove, openSlide, pointOf, viewer } from "./stage.js";

const SMALLEST_DRAG_PX = 6;
const CHOICES = [
  ["Enter", "search", "Search for this", (place) => search([place])],
  ["E", "plus", "Add as an example", (place) => addExamples([place])],
  ["R", "right", "Mark right", (place) => mark([place], true)],
  ["W", "wrong", "Mark wrong", (place) => mark([place], false)],
];

const [stage, outline, choices] = ["stage", "drawn", "choices"].map(byId);
let view = { scale: 1, x: 0, y: 0 };
let region = null;

function redraw() {
  outline.hidden = !region;
  if (!region) return;
  const [left, top] = [region.x * view.scale + view.x, region.y * view.scale + view.y];
  const [width, height] = [region.width * view.scale, region.height * view.scale];
  outline.style.cssText = `left:${left}px;top:${top}px;width:${width}px;height:${height}px`;
  outline.dataset.size = size(region, openSlide().mpp);
  const fitsRight = left + width + choices.offsetWidth + 20 < stage.clientWidth;
  const x = fitsRight ? left + width + 10 : Math.max(10, left - choices.offsetWidth - 10);
  const y = Math.min(Math.max(60, top), stage.clientHeight - choices.offsetHeight - 10);
  choices.style.cssText = `left:${x}px;top:${y}px`;
}

function clear() {
  region = null;
  choices.hidden = true;
  redraw();
}

function choose(action) {
  if (!region) return false;
  const place = { slide: state.slide, region };
  clear();
  return action(place);
}

function finish() {
  if (!region || Math.min(region.width, region.height) * view.scale < SMALLEST_DRAG_PX) {
    clear();
    return;
  }
  update({ drawing: false });
  if (state.session) {
    choices.hidden = false;
    redraw();
  } else {
    choose((place) => search([place]));
  }
}

function begin(down) {
  clear();
  if (down.button !== 0 || !(state.drawing || down.shiftKey) || !viewer.isOpen()) return;
  // Caught on its way down, so that OpenSeadragon does not pan.
  down.stopPropagation();
  const corner = pointOf(down);
  const drag = new AbortController();
  const on = (name, handler) => addEventListener(name, handler, { signal: drag.signal });
  on("pointermove", (move) => {
    region = regionBetween(corner, pointOf(move), openSlide());
    redraw();
  });
  for (const [name, end] of Object.entries({ pointerup: finish, pointercancel: clear })) {
    on(name, () => {
      drag.abort();
      end();
    });
  }
}

byId("deep-zoom").addEventListener("pointerdown", begin, { capture: true });
onMove((moved) => {
  view = moved;
  redraw();
});
watch(["slide", "session"], clear);
watch(["drawing"], () => stage.classList.toggle("drawing", state.drawing));

show(
  choices,
  CHOICES.map(([key, name, text, action]) =>
    h("button.quiet", { onclick: () => choose(action) }, icon(name), text, h("kbd", {}, key)),
  ),
);
for (const [key, , , action] of CHOICES) bind([key], null, () => choose(action));
bind(["B"], "Draw a box (or drag with Shift)", () => update({ drawing: !state.drawing }));
bind(["Escape"], "Put the box away", () => {
  clear();
  update({ drawing: false });
});
