// The scale bar: a round length in µm or mm, or in pixels where the slide has no scale.

import { byId, h, show } from "../base/dom.js";
import { number } from "../base/words.js";
import { onMove, openSlide } from "./stage.js";

const LONGEST_PX = 140;
const bar = h("span.bar");
const text = h("span");
show(byId("scale-bar"), text, bar);

onMove(({ scale }) => {
  const mpp = openSlide()?.mpp;
  const perPixel = (mpp ?? 1) / scale;
  const most = LONGEST_PX * perPixel;
  const power = 10 ** Math.floor(Math.log10(most));
  const length = power * ([5, 2].find((step) => step * power <= most) ?? 1);
  const metric = length >= 1000 ? `${number(length / 1000)} mm` : `${number(length)} µm`;
  text.textContent = mpp ? metric : `${number(length)} px`;
  bar.style.width = `${length / perPixel}px`;
});
