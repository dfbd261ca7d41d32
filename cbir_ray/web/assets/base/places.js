// Places are `{slide, region, peer}`: hits, labels and examples alike.

export function placeKey({ slide, region, peer, id, hit = id }) {
  // A label on a peer's hit may not know the name of its slide.
  if (peer && hit) return hit;
  return JSON.stringify([peer ?? null, slide, region.x, region.y, region.width, region.height]);
}

function holdsCentre(outer, inner) {
  const x = inner.x + inner.width / 2 - outer.x;
  const y = inner.y + inner.height / 2 - outer.y;
  return x >= 0 && x < outer.width && y >= 0 && y < outer.height;
}

/** Whether two places show the same object: a refined hit's box often shifts a little. */
export function sameObject(a, b) {
  const sameSlide = a.slide === b.slide && a.peer === b.peer;
  return sameSlide && holdsCentre(a.region, b.region) && holdsCentre(b.region, a.region);
}

/** The whole-pixel region between two points, cut to a picture's size; null if nothing is left. */
export function regionBetween(a, b, { width, height }) {
  const within = (value, most) => Math.round(Math.min(Math.max(value, 0), most));
  const [x, right] = [Math.min(a.x, b.x), Math.max(a.x, b.x)].map((at) => within(at, width));
  const [y, bottom] = [Math.min(a.y, b.y), Math.max(a.y, b.y)].map((at) => within(at, height));
  return right > x && bottom > y ? { x, y, width: right - x, height: bottom - y } : null;
}

export function examplesOf({ slide, region, image, mpp, examples }) {
  return [{ slide, region, image, mpp }, ...examples];
}
