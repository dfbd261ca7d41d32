// Each search hit's nearest type, once the library has an atlas.

import { json, route } from "../base/api.js";
import { addHitBadge } from "../base/views.js";

const MOST_HITS = 100;

addHitBadge(async (hits) => {
  const own = hits.filter((hit) => !hit.peer && !hit.lost).slice(0, MOST_HITS);
  const { atlases } = await json("v1/atlases");
  const chosen = sessionStorage.getItem("cbir-ray atlas");
  const atlas = atlases.find(({ name }) => name === chosen) ?? atlases[0];
  if (!atlas || !own.length) return hits.map(() => null);
  const places = own.map(({ slide, region }) => ({ slide, region }));
  const { patches } = await json(route`v1/atlases/${atlas.name}/place`, { body: { places } });
  const title = `The nearest type in the atlas ${atlas.name}`;
  return hits.map((hit) => {
    const patch = patches[own.indexOf(hit)];
    return patch ? { text: patch.label, title } : null;
  });
});
