// Pictures of places. Those that come into view together are fetched in one call, and
// one that fails is asked for again for as long as it is in view.

import { backOff, blob, json, route } from "./api.js";
import { h } from "./dom.js";
import { standardBase64, toBase64 } from "./files.js";
import { placeKey } from "./places.js";
import { inViewersWords } from "./refusals.js";

const PER_CALL = 24;
const KEPT = 1000;
const kept = new Map();
const wanted = new WeakMap();

function paint(frame, { jpeg, problem }) {
  if (jpeg) {
    const src = `data:image/jpeg;base64,${standardBase64(jpeg)}`;
    frame.replaceChildren(h("img", { src, alt: "", draggable: "false" }));
  } else {
    frame.replaceChildren(h("span.unseen", { title: inViewersWords(problem) }, "No picture"));
  }
}

function settle(frame, picture) {
  paint(frame, picture);
  const want = wanted.get(frame);
  if (picture.jpeg) kept.set(want.key, picture);
  else setTimeout(() => frame.isConnected && observer.observe(frame), backOff(++want.failures));
  if (kept.size > KEPT) kept.delete(kept.keys().next().value);
}

async function fromLibrary(frames, size) {
  const places = frames.map((frame) => wanted.get(frame).place);
  return (await json("v1/thumbnails", { body: { places, size } })).thumbnails;
}

async function fromPeer([frame], size) {
  const { peer, place } = wanted.get(frame);
  const query = new URLSearchParams({ ...place.region, size, format: "jpeg" });
  const picture = await blob(`${route`v1/peers/${peer}/slides/${place.slide}/crop`}?${query}`);
  return [{ jpeg: await toBase64(picture) }];
}

async function load(source, frames, size) {
  const failed = (error) => frames.map(() => ({ problem: error.message }));
  const pictures = await source(frames, size).catch(failed);
  for (const [index, frame] of frames.entries()) settle(frame, pictures[index]);
}

async function loadAll(frames, size) {
  const own = frames.filter((frame) => !wanted.get(frame).peer);
  while (own.length) await load(fromLibrary, own.splice(0, PER_CALL), size);
  for (const frame of frames) if (wanted.get(frame).peer) await load(fromPeer, [frame], size);
}

const observer = new IntersectionObserver(
  (entries) => {
    const frames = entries.filter((entry) => entry.isIntersecting).map((entry) => entry.target);
    for (const frame of frames) observer.unobserve(frame);
    for (const [size, group] of Map.groupBy(frames, (frame) => wanted.get(frame).size)) {
      loadAll(group, size);
    }
  },
  { scrollMargin: "400px" },
);

/** Make an element that shows a place once it is in view. `side` is its size on the page. */
export function thumbnail({ slide, region, peer }, side = 128) {
  const frame = h("span.thumbnail");
  const size = Math.min(512, Math.round(side * Math.max(1.5, devicePixelRatio)));
  const key = `${size} ${placeKey({ slide, region, peer })}`;
  if (kept.has(key)) {
    paint(frame, kept.get(key));
  } else {
    wanted.set(frame, { key, size, peer, place: { slide, region }, failures: 0 });
    observer.observe(frame);
  }
  return frame;
}
