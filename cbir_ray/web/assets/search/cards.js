// Which places the gallery lists.

import { placeKey } from "../base/places.js";
import { state } from "../base/state.js";

export function cards() {
  if (state.tab === "labels") return [...state.labels.values()];
  if (state.tab === "hits") return state.page?.hits ?? [];
  return state.counts?.slides.find(({ slide }) => slide === state.slide)?.matches ?? [];
}

export const selectedCard = () => cards().find((card) => placeKey(card) === state.selected);

/** "right", "wrong", or null for a place with no label. */
export function verdictOf(place) {
  const label = state.labels.get(placeKey(place));
  if (!label) return null;
  return label.relevant ? "right" : "wrong";
}
