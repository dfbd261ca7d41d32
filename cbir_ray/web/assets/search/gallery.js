// The grid of cards, and marking them by mouse and keyboard.

import { byId, clipped, h, show } from "../base/dom.js";
import { iconButton } from "../base/icons.js";
import { bind } from "../base/keys.js";
import { tell } from "../base/notices.js";
import { placeKey } from "../base/places.js";
import { state, update, watch } from "../base/state.js";
import { thumbnail } from "../base/thumbnails.js";
import { hitBadges } from "../base/views.js";
import { showPlace } from "../stage/stage.js";
import { cards, selectedCard, verdictOf } from "./cards.js";
import { mark, undo } from "./labels.js";
import { likeness } from "./likeness.js";

const FOLLOW_AFTER_MS = 200;
const MOST_CARDS = 1000;
const gallery = byId("gallery");
let elements = new Map();
let following = null;

function visit(card) {
  if (card.peer) tell(`This hit is in ${card.slide}, which is kept at ${card.peer}.`);
  else if (card.lost) tell(`The slide ${card.slide} was removed or has changed.`);
  else showPlace(card);
}

function move(hit) {
  const climbed = state.tab === "hits" && state.page.changes?.moves.get(placeKey(hit));
  if (climbed === "new") return h("span.move", { title: "Not on the last page" }, "New");
  return climbed > 0 && h("span.move.up", { title: `Up ${climbed} places` }, `↑${climbed}`);
}

function footnote(card) {
  if (card.lost) return h("small.lost", {}, "Slide gone");
  if (card.overruled) return h("small.lost", {}, "Overruled");
  const grade = likeness(card);
  if (!grade) return card.author && h("small", {}, `by ${card.author}`);
  return h("small.likeness", { title: grade.title, "data-bars": grade.bars }, grade.text);
}

/** A hit's case and tags, as lines of text. */
function facts(card) {
  const given = Object.entries({ case: card.case, ...card.tags }).filter(([, value]) => value);
  return given.map(([name, value]) => `${name}: ${value}`);
}

function build(card, index) {
  const key = placeKey(card);
  const verdict = (name, relevant, shortcut) => {
    const toggle = () => mark([card], verdictOf(card) === name ? null : relevant);
    const button = iconButton(name, relevant ? "Right" : "Wrong", toggle, shortcut);
    button.classList.add(name);
    return button;
  };
  const onclick = () => {
    update({ selected: key });
    visit(card);
  };
  const source = card.peer ? `${card.slide} at ${card.peer}` : card.slide;
  const title = card.score == null ? source : `${source}, score ${card.score.toFixed(3)}`;
  return h(
    "li.card",
    {},
    h(
      "button.bare",
      { "aria-label": `Show ${index + 1} in ${source}`, title, onclick },
      thumbnail(card),
      h("span.rank", {}, index + 1),
      move(card),
    ),
    h("span.source", { title: [source, ...facts(card)].join("\n") }, clipped(source)),
    h("div.row", {}, footnote(card), verdict("right", true, "R"), verdict("wrong", false, "W")),
  );
}

function decorate() {
  for (const [key, { card, element }] of elements) {
    const verdict = verdictOf(card);
    element.dataset.verdict = verdict ?? "";
    element.ariaCurrent = String(key === state.selected);
    for (const name of ["right", "wrong"]) {
      element.querySelector(`.${name}`).ariaPressed = String(verdict === name);
    }
  }
}

async function addBadges(listed, describe) {
  const built = elements;
  (await describe(listed)).forEach((badge, index) => {
    const { element } = built.get(placeKey(listed[index]));
    if (badge) element.append(h("span.chip.badge", { title: badge.title }, badge.text));
  });
}

let shown = null;

function redraw() {
  const listed = cards().slice(0, MOST_CARDS);
  const source = state.tab === "labels" ? listed.map(placeKey).join() : cards();
  if (source !== shown) {
    shown = source;
    elements = new Map(
      listed.map((card, i) => [placeKey(card), { card, element: build(card, i) }]),
    );
    show(
      gallery,
      Array.from(elements.values(), ({ element }) => element),
    );
    if (listed.length) for (const describe of hitBadges) addBadges(listed, describe);
  }
  decorate();
}

watch(["page", "labels", "counts", "tab", "slide", "selected"], redraw);
watch(["selected", "page"], () => {
  const { element } = elements.get(state.selected) ?? {};
  if (element === gallery.firstChild) byId("results").scrollTo(0, 0);
  else element?.scrollIntoView({ block: "nearest" });
});

function step(by) {
  const listed = cards().slice(0, MOST_CARDS);
  if (!listed.length) return false;
  const from = listed.indexOf(selectedCard());
  const card = listed[from < 0 ? 0 : Math.min(Math.max(from + by, 0), listed.length - 1)];
  update({ selected: placeKey(card) });
  // The stage follows once the keys rest, so that running through a page loads no tiles.
  clearTimeout(following);
  following = setTimeout(() => {
    if (card === selectedCard() && !card.peer && !card.lost) showPlace(card);
  }, FOLLOW_AFTER_MS);
}

addEventListener("pointerdown", () => clearTimeout(following), { capture: true });

function judge(relevant) {
  const card = selectedCard();
  if (!card) return false;
  step(1);
  mark([card], relevant);
}

const columns = () => getComputedStyle(gallery).gridTemplateColumns.split(" ").length;

bind(["R"], "Mark right, and move on", () => judge(true));
bind(["W"], "Mark wrong, and move on", () => judge(false));
bind(["X"], "Take a mark back", () => judge(null));
bind(["U", "Ctrl+Z"], "Undo", undo);
bind(["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"], "Go through the hits", (key) =>
  step({ ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns(), ArrowDown: columns() }[key]),
);
bind(["Q"], "Go back to the query", () => {
  clearTimeout(following);
  return state.session?.query.slide && visit(state.session.query);
});
