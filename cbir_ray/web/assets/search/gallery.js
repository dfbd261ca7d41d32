// The grid of cards, and marking them by mouse and keyboard.

import { byId, h, show, wrapped } from "../base/dom.js";
import { iconButton } from "../base/icons.js";
import { bind } from "../base/keys.js";
import { tell } from "../base/notices.js";
import { placeKey } from "../base/places.js";
import { otherAuthor } from "../base/sharing.js";
import { state, update, watch } from "../base/state.js";
import { thumbnail } from "../base/thumbnails.js";
import { hitBadges } from "../base/views.js";
import { showPlace } from "../stage/stage.js";
import { groups, selectedCard, verdictOf } from "./cards.js";
import { factsOfCard } from "./facts.js";
import { mark, undo, unsavedKeys } from "./labels.js";

const FOLLOW_AFTER_MS = 200;
const MOST_CARDS = 1000;
const SOURCE = "The very place that the query was cut from";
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
  if (card.source) return h("small.origin", { title: SOURCE }, "Source");
  return h("small.author");
}

function chosenFacts(facts) {
  const names = state.display.facts.filter((name) => facts.has(name));
  return names.map((name) => {
    const value = facts.get(name);
    return h(
      "small.fact",
      { title: `${name}: ${value}` },
      name === "case" ? `Case ${value}` : value,
    );
  });
}

function build(card) {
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
  const facts = factsOfCard(card);
  const lines = Array.from(facts, ([name, value]) => `${name}: ${value}`);
  const source = card.peer ? `${card.slide} at ${card.peer}` : card.slide;
  const title = card.score == null ? source : `${source}, score ${card.score.toFixed(3)}`;
  return h(
    "li.card",
    {},
    h(
      "button.bare",
      { "aria-label": `Show ${card.rank} in ${source}`, title, onclick },
      thumbnail(card),
      h("span.rank", {}, card.rank),
      move(card),
    ),
    h("span.source", { title: [source, ...lines].join("\n") }, wrapped(source)),
    chosenFacts(facts),
    h("div.row", {}, footnote(card), verdict("right", true, "R"), verdict("wrong", false, "W")),
    h("span.badges"),
  );
}

function decorate() {
  const unsaved = unsavedKeys();
  for (const [key, { card, element }] of elements) {
    const verdict = verdictOf(card);
    element.dataset.verdict = verdict ?? "";
    element.toggleAttribute("data-unsaved", unsaved.has(key));
    const [note, author] = [element.querySelector(".author"), otherAuthor(state.labels.get(key))];
    const text = author ? `by ${author}` : "";
    if (note) Object.assign(note, { textContent: text, title: text });
    element.ariaCurrent = String(key === state.selected);
    for (const name of ["right", "wrong"]) {
      element.querySelector(`.${name}`).ariaPressed = String(verdict === name);
    }
  }
}

let badging = null;

/** Ask for the badges again, and put them in place of those that the cards have. */
async function drawBadges() {
  if (state.view !== "search" || !elements.size) return;
  const listed = [...elements.values()];
  badging = listed;
  const kinds = await Promise.all(
    hitBadges.map((describe) => describe(listed.map(({ card }) => card))),
  );
  if (badging !== listed) return;
  for (const [index, { element }] of listed.entries()) {
    const badges = kinds.map((kind) => kind[index]).filter(Boolean);
    const chips = badges.map(({ text, title }) => h("span.chip", { title }, text));
    show(element.querySelector(".badges"), chips);
  }
}

let shown = [];

const heading = ({ title, about }) =>
  title && h("li.group", {}, h("strong", {}, title), h("small", {}, about));

function redraw() {
  const parts = groups().map((group) => ({ ...group, cards: group.cards.slice(0, MOST_CARDS) }));
  const listed = parts.flatMap((group) => group.cards);
  const keys = listed.map((card) => [placeKey(card), card.overruled]).join();
  const sources = [keys, state.tab === "hits" && state.page, state.slides, state.display];
  if (sources.some((source, index) => source !== shown[index])) {
    shown = sources;
    elements = new Map(listed.map((card) => [placeKey(card), { card, element: build(card) }]));
    const elementOf = (card) => elements.get(placeKey(card)).element;
    show(
      gallery,
      parts.map((group) => [heading(group), group.cards.map(elementOf)]),
    );
    drawBadges();
  }
  decorate();
}

watch(
  ["page", "labels", "counts", "tab", "slide", "slides", "display", "user", "selected"],
  redraw,
);
// What the badges come from may have changed in another view, or another window.
watch(["view"], drawBadges);
addEventListener("focus", drawBadges);
watch(["selected", "page"], () => {
  const { element } = elements.get(state.selected) ?? {};
  if (element === gallery.querySelector(".card")) byId("results").scrollTo(0, 0);
  else element?.scrollIntoView({ block: "nearest" });
});

/** Select the card that `choose(cards, index)` picks, given the index of the selected one. */
function step(choose) {
  const listed = [...elements.values()];
  if (!listed.length) return false;
  const from = listed.indexOf(elements.get(state.selected));
  const { card } = from < 0 ? listed[0] : (choose(listed, from) ?? listed[from]);
  update({ selected: placeKey(card) });
  // The stage follows once the keys rest, so that running through a page loads no tiles.
  clearTimeout(following);
  following = setTimeout(() => {
    if (placeKey(card) === state.selected && !card.peer && !card.lost) showPlace(card);
  }, FOLLOW_AFTER_MS);
}

addEventListener("pointerdown", () => clearTimeout(following), { capture: true });

const next = (listed, from) => listed[from + 1];

/** The nearest card in the first row of `others` that is not this card's own row. */
function inNextRow({ element }, others) {
  const top = others.find((other) => other.element.offsetTop !== element.offsetTop)?.element
    .offsetTop;
  const away = (other) => Math.abs(other.element.offsetLeft - element.offsetLeft);
  const row = others.filter((other) => other.element.offsetTop === top);
  return row.sort((a, b) => away(a) - away(b))[0];
}

const ARROWS = {
  ArrowLeft: (listed, from) => listed[from - 1],
  ArrowRight: next,
  ArrowUp: (listed, from) => inNextRow(listed[from], listed.slice(0, from).reverse()),
  ArrowDown: (listed, from) => inNextRow(listed[from], listed.slice(from)),
};

function judge(relevant) {
  const card = selectedCard();
  if (!card) return false;
  step(next);
  mark([card], relevant);
}

bind(["R"], "Mark right, and move on", () => judge(true));
bind(["W"], "Mark wrong, and move on", () => judge(false));
bind(["X"], "Take a mark back", () => judge(null));
bind(["U", "Ctrl+Z"], "Undo", undo);
bind(Object.keys(ARROWS), "Go through the hits", (key) => step(ARROWS[key]));
bind(["Q"], "Go back to the query", () => {
  clearTimeout(following);
  return state.session?.query.slide && visit(state.session.query);
});
