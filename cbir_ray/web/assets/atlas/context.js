// A grid point as it is judged: its patch, framed within its surroundings.

import { h } from "../base/dom.js";
import { state } from "../base/state.js";
import { thumbnail } from "../base/thumbnails.js";

const CONTEXT = 2;

export function inContext(slide, region) {
  const { bounds } = state.slides.get(slide);
  const side = Math.min(CONTEXT * region.width, bounds.width, bounds.height);
  const start = (at, length, from, extent) =>
    Math.round(Math.min(Math.max(from, at + (length - side) / 2), from + extent - side));
  const x = start(region.x, region.width, bounds.x, bounds.width);
  const y = start(region.y, region.height, bounds.y, bounds.height);
  const [left, top, width, height] = [region.x - x, region.y - y, region.width, region.height].map(
    (length) => `${(100 * length) / side}%`,
  );
  const picture = thumbnail({ slide, region: { x, y, width: side, height: side } }, 512);
  return h("div.context", {}, picture, h("span.frame", { style: { left, top, width, height } }));
}
