// Tissue types as the pages show them: their keys, colours and shares.

import { h } from "../base/dom.js";
import { percent } from "../base/words.js";

export const KEYS = [..."1234567890QWERTYUIOPASDFGHJKLZXCVBNM"];

const REMEMBERED = "cbir-ray types";

/** Every type so far, with `more` added. The browser keeps their order, so keys never move. */
export function typeNames(more) {
  const before = JSON.parse(localStorage.getItem(REMEMBERED)) ?? [];
  const names = [...new Set([...before, ...more].filter(Boolean))];
  localStorage.setItem(REMEMBERED, JSON.stringify(names));
  return names;
}

/** Keep only these types, which frees the keys of the others. */
export function keepOnly(names) {
  localStorage.removeItem(REMEMBERED);
  return typeNames(names);
}

export const typeColour = (number) =>
  `oklch(${[55, 72, 42][number % 3]}% 0.15 ${245 + 137.5 * number})`;

export const swatch = (background) => h("span.swatch", { style: { background } });

export const shareText = (share, error) => `${percent(share)} ± ${Math.round(100 * error)}`;
