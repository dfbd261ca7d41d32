// What a round of labels did to the page.

import { placeKey, sameObject } from "../base/places.js";

/**
 * Compare two pages. `moves` has "new" or the places climbed for each hit; `rounds` has, for each
 * page so far, how many of its hits were judged and how many of those were right.
 */
export function compare(before, hits, labels) {
  const judged = before.hits.map((hit) => labels.get(placeKey(hit))).filter(Boolean);
  // Labelled hits leave the page, which alone would make all the others seem to climb.
  const open = before.hits.filter((hit) => !labels.has(placeKey(hit)));
  const moves = hits.map((hit, rank) => {
    const was = open.findIndex((other) => sameObject(hit, other));
    return [placeKey(hit), was < 0 ? "new" : was - rank];
  });
  const round = { judged: judged.length, right: judged.filter((label) => label.relevant).length };
  return {
    moves: new Map(moves),
    added: moves.filter(([, move]) => move === "new").length,
    dropped: open.filter((other) => !hits.some((hit) => sameObject(hit, other))).length,
    rounds: [...(before.changes?.rounds ?? []), ...(round.judged ? [round] : [])],
  };
}
