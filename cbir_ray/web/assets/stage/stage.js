// The deep-zoom view of one slide. Its coordinates are the slide's level-0 pixels.

import { Problem } from "../base/api.js";
import { byId } from "../base/dom.js";
import { state, update, watch } from "../base/state.js";
import { tileSource } from "./tiles.js";

const CONTEXT = 5;
const ENLARGED = { atMost: 6, onArrival: 2 };

export const viewer = OpenSeadragon({
  element: byId("deep-zoom"),
  drawer: "canvas",
  showNavigationControl: false,
  keyboardNavEnabled: false,
  showNavigator: true,
  navigatorId: "overview",
  navigatorAutoFade: false,
  navigatorOpacity: 1,
  navigatorDisplayRegionColor: "#0b7285",
  animationTime: matchMedia("(prefers-reduced-motion)").matches ? 0.01 : 0.6,
  maxZoomPixelRatio: ENLARGED.atMost,
  minZoomImageRatio: 0.6,
  zoomPerScroll: 1.4,
  gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: true },
  // Two tiles at a time leave the server, and the browser's connections, free for searches.
  imageLoaderLimit: 2,
  immediateRender: true,
  maxImageCacheCount: 300,
  // A tile may have to wait for a sign-in.
  timeout: 600_000,
});

export const openSlide = () => state.slides?.get(state.slide);

/** The slide's point under a pointer event. */
export function pointOf(event) {
  const { left, top } = viewer.element.getBoundingClientRect();
  const pixel = new OpenSeadragon.Point(event.clientX - left, event.clientY - top);
  return viewer.viewport.pointFromPixel(pixel, true);
}

/** Call `follow({scale, x, y})` as the view moves. A slide's point is at `point * scale + x`. */
export function onMove(follow) {
  viewer.addHandler("update-viewport", () => {
    const bounds = viewer.viewport.getBounds(true);
    const scale = viewer.viewport.getContainerSize().x / bounds.width;
    follow({ scale, x: -bounds.x * scale, y: -bounds.y * scale });
  });
}

export function zoomBy(factor) {
  viewer.viewport.zoomBy(factor).applyConstraints();
}

function surroundings({ x, y, width, height }) {
  const stage = viewer.viewport.getContainerSize();
  const least = Math.min(stage.x, stage.y) / ENLARGED.onArrival;
  const side = Math.max(CONTEXT * Math.max(width, height), least);
  return { x: x + (width - side) / 2, y: y + (height - side) / 2, width: side, height: side };
}

function frame(region, immediately) {
  const { x, y, width, height } = region ? surroundings(region) : openSlide().bounds;
  viewer.viewport.fitBounds(new OpenSeadragon.Rect(x, y, width, height), immediately);
}

let target = null;
let loaded = false;

/** Put a slide on the stage, and fly to `region` or show all of it. */
export function showPlace({ slide, region }) {
  if (!state.slides.has(slide)) throw new Problem(`The slide ${slide} is not in this library.`);
  target = region;
  const stays = slide === state.slide && loaded;
  update({ view: "search", slide });
  if (stays) frame(region, false);
}

viewer.addHandler("open", () => {
  loaded = true;
  frame(target, true);
  target = null;
});

watch(["slide"], () => {
  const slide = openSlide();
  loaded = false;
  byId("stage").classList.toggle("empty", !slide);
  if (slide) viewer.open({ tileSource: tileSource(slide), width: slide.width });
  else viewer.close();
});

// With the whole slide in view, the overview would only cover part of it.
onMove(({ scale }) => {
  const { width = 0, height = 0 } = openSlide()?.bounds ?? {};
  const { x, y } = viewer.viewport.getContainerSize();
  const fits = width * scale <= x + 1 && height * scale <= y + 1;
  byId("overview-frame").classList.toggle("needless", fits);
});
