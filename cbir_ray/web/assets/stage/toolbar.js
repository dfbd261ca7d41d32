// The tools that float over the stage, and the name of the slide on it.

import { byId, h, show } from "../base/dom.js";
import { icon, iconButton } from "../base/icons.js";
import { bind } from "../base/keys.js";
import { state, update, watch } from "../base/state.js";
import { count, size } from "../base/words.js";
import { chooseAnnotations } from "../search/import.js";
import { chooseImage } from "../search/upload.js";
import { openSlide, showPlace, zoomBy } from "./stage.js";

function toggle(setting, name, text, title) {
  const onclick = () => update({ [setting]: !state[setting] });
  const button = h("button.quiet", { title, onclick }, icon(name), text);
  watch([setting], () => button.setAttribute("aria-pressed", state[setting]));
  return button;
}

const whole = () => state.slide && showPlace({ slide: state.slide });
const heat = toggle("showHeat", "heat", "Heat map", "How well each part matches (H)");
watch(["counts"], () => heat.toggleAttribute("hidden", !state.counts));

show(
  byId("tools"),
  iconButton("slides", "Show or hide the slide list", () => {
    byId("search").classList.toggle("wide");
  }),
  h("hr"),
  toggle("drawing", "box", "Draw box", "Draw a box (B, or drag with Shift)"),
  h(
    "button.quiet",
    { title: "Search with an image", onclick: chooseImage },
    icon("image"),
    "Image",
  ),
  h(
    "button.quiet",
    { title: "Use regions from QuPath or ImageScope", onclick: chooseAnnotations },
    icon("upload"),
    "Import",
  ),
  h("hr"),
  toggle("showTissue", "tissue", "Tissue", "Shade what was not indexed (T)"),
  heat,
);

show(
  byId("zoom"),
  iconButton("plus", "Zoom in", () => zoomBy(2), "+"),
  iconButton("minus", "Zoom out", () => zoomBy(0.5), "−"),
  iconButton("fit", "Show the whole slide", whole, "0"),
);

watch(["slide", "slides"], () => {
  const slide = openSlide();
  const facts = slide && [
    slide.case && `Case ${slide.case}`,
    size(slide.bounds, slide.mpp),
    slide.mpp ? `${Number(slide.mpp.toPrecision(3))} µm/px` : "scale unknown",
    slide.damaged_tiles && count(slide.damaged_tiles, "damaged tile"),
  ];
  show(byId("caption"), h("strong", {}, slide?.id), facts?.filter(Boolean).join(" · "));
});

bind(["+", "-"], "Zoom in and out", (key) => zoomBy(key === "+" ? 2 : 0.5));
bind(["="], null, () => zoomBy(2));
bind(["0"], "Show the whole slide", whole);
bind(["T"], "Shade what was not indexed", () => update({ showTissue: !state.showTissue }));
bind(["H"], "Show or hide the heat map", () => update({ showHeat: !state.showHeat }));
