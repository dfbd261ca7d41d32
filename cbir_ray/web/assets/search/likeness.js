// A hit's `surprise` in plain words.

import { number } from "../base/words.js";

const ORDINARY_BELOW = 3;
const GRADES = [
  [4.5, "Striking", "Very few places in this library come so close"],
  [ORDINARY_BELOW, "Close", "Clearly closer than most places in this library"],
  [-Infinity, "Ordinary", "No closer than chance would bring some place in this library"],
];

/** `{text, title, bars}` for a hit, or null if its method gives no surprise. */
export function likeness({ surprise }) {
  if (surprise == null) return null;
  const grade = GRADES.findIndex(([least]) => surprise >= least);
  const [, text, meaning] = GRADES[grade];
  const title = `${meaning}: ${number(surprise)} standard deviations above the usual.`;
  return { text, title, bars: GRADES.length - grade };
}

export const allOrdinary = (hits) =>
  hits.length > 0 && hits.every(({ surprise }) => surprise != null && surprise < ORDINARY_BELOW);
