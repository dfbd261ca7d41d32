// Which places the gallery lists.

import { placeKey } from "../base/places.js";
import { state } from "../base/state.js";

const UNSURE = "The search is least sure of these places, so marking them teaches it most.";

const isLost = ({ lost, peer, slide }) => lost || (!peer && !state.slides.has(slide));

/** Give each place the `rank` that its card and its box on the slide show. */
const ranked = (places, prefix = "") =>
  places.map((place, index) => ({ ...place, rank: `${prefix}${index + 1}`, lost: isLost(place) }));

/** The gallery's groups in their order, as `{title, about, cards}`. */
export function groups() {
  const { tab, labels, page, counts } = state;
  if (tab === "labels") return [{ cards: ranked([...labels.values()]) }];
  if (tab === "counts") {
    const open = counts?.slides.find(({ slide }) => slide === state.slide);
    return [{ cards: ranked(open?.matches ?? []) }];
  }
  const unsure = { title: "Unsure", about: UNSURE, cards: ranked(page?.uncertain ?? [], "?") };
  return [{ cards: ranked(page?.hits ?? []) }, unsure].filter(({ cards }) => cards.length);
}

export const cards = () => groups().flatMap((group) => group.cards);

export const selectedCard = () => cards().find((card) => placeKey(card) === state.selected);

/** "right", "wrong", or null for a place with no label. */
export function verdictOf(place) {
  const label = state.labels.get(placeKey(place));
  if (!label) return null;
  return label.relevant ? "right" : "wrong";
}
