// The diffusion map: a point for each patch, which shows its picture and leads to its slide.

import { h, show, svg } from "../base/dom.js";
import { thumbnail } from "../base/thumbnails.js";
import { showPlace } from "../stage/stage.js";
import { swatch } from "./types.js";

const [WIDTH, HEIGHT, MARGIN] = [760, 560, 28];

function scale(values, from, to) {
  const low = values.reduce((a, b) => Math.min(a, b), Infinity);
  const span = values.reduce((a, b) => Math.max(a, b), -Infinity) - low;
  return (value) => from + (to - from) * (span ? (value - low) / span : 0.5);
}

function preview(patch, colourOf) {
  const neighbours = patch.neighbours?.map((near) =>
    h("button.bare", { title: near.label, onclick: () => showPlace(near) }, thumbnail(near, 64)),
  );
  return [
    h(
      "button.bare",
      { "aria-label": "Show on the slide", onclick: () => showPlace(patch) },
      thumbnail(patch, 240),
    ),
    h("p.row", {}, swatch(colourOf(patch.label)), h("strong", {}, patch.label)),
    h("small", {}, `${patch.slide} at ${patch.region.x}, ${patch.region.y}`),
    neighbours && [h("small", {}, "Nearest in the atlas"), h("div.neighbours", {}, neighbours)],
  ];
}

/** Draw the references, and over them as rings any patches of a slide that was classified. */
export function drawMap(references, placed, colourOf, previewElement) {
  const patches = [...references, ...placed];
  const axis = (number) => patches.map(({ place }) => place[number]);
  const across = scale(axis(0), MARGIN, WIDTH - MARGIN);
  const down = scale(axis(1), HEIGHT - MARGIN, MARGIN);
  const radius = references.length > 1000 ? 3.5 : 5.5;
  const points = patches.map((patch) => {
    const look = () => show(previewElement, preview(patch, colourOf));
    return svg("circle", {
      class: patch.neighbours ? "placed" : "reference",
      cx: across(patch.place[0]),
      cy: down(patch.place[1]),
      r: radius,
      color: colourOf(patch.label),
      tabindex: 0,
      role: "link",
      "aria-label": `${patch.label} in ${patch.slide}`,
      onpointerenter: look,
      onfocus: look,
      onclick: () => showPlace(patch),
      onkeydown: ({ key }) => key === "Enter" && showPlace(patch),
    });
  });
  if (patches.length) show(previewElement, preview(placed[0] ?? patches[0], colourOf));
  return svg(
    "svg",
    {
      class: "map",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "group",
      "aria-label": "Diffusion map",
    },
    svg("path", { d: `M${across(0)} 0V${HEIGHT}M0 ${down(0)}H${WIDTH}` }),
    svg("text", { x: WIDTH - 20, y: down(0) - 6 }, "φ1"),
    svg("text", { x: across(0) + 6, y: 14 }, "φ2"),
    points,
  );
}
