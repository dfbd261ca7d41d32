// Which places the gallery lists.

import { placeKey } from "../base/places.js";
import { state } from "../base/state.js";
import { count } from "../base/words.js";
import { factsOfCard } from "./facts.js";

const UNSURE = "The search is least sure of these places, so marking them teaches it most.";

const isLost = ({ lost, peer, slide }) => lost || (!peer && !state.slides.has(slide));

/** Give each place the `rank` that its card and its box on the slide show. */
const ranked = (places, prefix = "") =>
  places.map((place, index) => ({ ...place, rank: `${prefix}${index + 1}`, lost: isLost(place) }));

/** A group for each case, in the order of their best hits. A slide with no case stands alone. */
function byCase(hits) {
  const titleOf = (hit) => {
    const name = factsOfCard(hit).get("case");
    return (name ? `Case ${name}` : `Slide ${hit.slide}`) + (hit.peer ? ` at ${hit.peer}` : "");
  };
  return Array.from(Map.groupBy(hits, titleOf), ([title, cards]) => ({
    title,
    about: count(cards.length, "hit"),
    cards,
  }));
}

/** The gallery's groups in their order, as `{title, about, cards}`. */
export function groups() {
  const { tab, labels, page, counts } = state;
  if (tab === "labels") return [{ cards: ranked([...labels.values()]) }];
  if (tab === "counts") {
    const open = counts?.slides.find(({ slide }) => slide === state.slide);
    return [{ cards: ranked(open?.matches ?? []) }];
  }
  const unsure = { title: "Unsure", about: UNSURE, cards: ranked(page?.uncertain ?? [], "?") };
  const hits = ranked(page?.hits ?? []);
  const best = state.display.byCase ? byCase(hits) : [{ cards: hits }];
  return [...best, unsure].filter(({ cards }) => cards.length);
}

export const cards = () => groups().flatMap((group) => group.cards);

export const selectedCard = () => cards().find((card) => placeKey(card) === state.selected);

/** "right", "wrong", or null for a place with no label. */
export function verdictOf(place) {
  const label = state.labels.get(placeKey(place));
  if (!label) return null;
  return label.relevant ? "right" : "wrong";
}
