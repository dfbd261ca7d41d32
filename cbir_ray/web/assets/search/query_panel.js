// The top of the side panel: the session's examples, name and address, and the scope.

import { Problem } from "../base/api.js";
import { byId, h, show } from "../base/dom.js";
import { icon, iconButton } from "../base/icons.js";
import { report, tell } from "../base/notices.js";
import { examplesOf } from "../base/places.js";
import { state, watch } from "../base/state.js";
import { thumbnail } from "../base/thumbnails.js";
import { count, size } from "../base/words.js";
import { showPlace } from "../stage/stage.js";
import { showExport } from "./export.js";
import { scopeMenus } from "./scope.js";
import { closeSession, removeExample, rename, searchAgain } from "./session.js";
import { pictureOf } from "./upload.js";

function example(place, index, all) {
  const picture = place.image
    ? pictureOf(place.image)
    : h(
        "button.bare",
        { "aria-label": `Show the example in ${place.slide}`, onclick: () => showPlace(place) },
        thumbnail(place),
      );
  const remove = iconButton("wrong", "Remove this example", () => removeExample(index));
  return h("div.example", {}, picture, all.length > 1 && remove);
}

function describe(examples) {
  const [{ slide, region, image }] = examples;
  if (examples.length > 1) return count(examples.length, "example");
  return image ? "Your image" : `${slide} · ${size(region, state.slides.get(slide)?.mpp)}`;
}

async function copyLink() {
  // Browsers give no clipboard to a page that comes over plain HTTP from another machine.
  if (!navigator.clipboard) return tell("The address in the address bar opens this session.");
  await navigator.clipboard.writeText(location.href);
  tell("Link copied. It opens this session with its labels.");
}

watch(["session"], () => {
  const { session } = state;
  byId("panel").classList.toggle("idle", !session);
  if (!session) return;
  const examples = examplesOf(session.query);
  const name = h("input.name", {
    "aria-label": "Session name",
    placeholder: "Name this session",
    maxlength: 500,
    value: session.name,
    onchange: () =>
      rename(name.value).catch((error) => {
        name.value = session.name ?? "";
        report(new Problem(`The name was not saved. ${error.message}`));
      }),
    onkeydown: ({ key }) => key === "Enter" && name.blur(),
  });
  show(
    byId("query"),
    h("div.examples", {}, examples.map(example)),
    h(
      "div.about",
      {},
      h("div.row", {}, name, iconButton("wrong", "Close this session", closeSession)),
      h(
        "div.row",
        {},
        h("small", {}, describe(examples)),
        iconButton("link", "Copy a link to this session", copyLink),
        h("button.quiet", { onclick: showExport }, icon("download"), "Export"),
      ),
    ),
  );
});

watch(["scope", "slides", "slide"], () => show(byId("scope"), scopeMenus(searchAgain)));
