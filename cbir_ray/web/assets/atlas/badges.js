// Each search hit's nearest type, once the library has an atlas.

import { json, route } from "../base/api.js";
import { placeKey } from "../base/places.js";
import { addHitBadge } from "../base/views.js";

const CHOSEN = "cbir-ray atlas";
const PER_CALL = 100;
/** The types that were found so far, by `placeKey`, and the atlas as it then was. */
let known = { atlas: null, types: new Map() };

/** Compare hits with this atlas from now on, in every tab of this browser. */
export const chooseAtlas = (name) => localStorage.setItem(CHOSEN, name);

async function currentAtlas() {
  const { atlases } = await json("v1/atlases");
  const usable = atlases.filter(({ outdated }) => !outdated);
  const [newest] = usable.sort((a, b) => new Date(b.created) - new Date(a.created));
  return usable.find(({ name }) => name === localStorage.getItem(CHOSEN)) ?? newest;
}

addHitBadge(async (hits) => {
  const atlas = await currentAtlas();
  if (!atlas) return [];
  const version = JSON.stringify(atlas);
  if (version !== known.atlas) known = { atlas: version, types: new Map() };
  const { types } = known;
  const wanted = hits.filter((hit) => !hit.peer && !hit.lost && !types.has(placeKey(hit)));
  while (wanted.length) {
    const places = wanted.splice(0, PER_CALL).map(({ slide, region }) => ({ slide, region }));
    const { patches } = await json(route`v1/atlases/${atlas.name}/place`, { body: { places } });
    for (const [index, place] of places.entries()) types.set(placeKey(place), patches[index].label);
  }
  const title = `The nearest type in the atlas ${atlas.name}`;
  return hits.map((hit) => types.has(placeKey(hit)) && { text: types.get(placeKey(hit)), title });
});
