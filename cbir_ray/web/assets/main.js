// Starts the page. A key goes first to the module that was imported last.

import "./search/gallery.js";
import "./search/results.js";
import "./search/query_panel.js";
import "./search/saved.js";
import "./search/drop.js";
import "./stage/boxes.js";
import "./stage/draw.js";
import "./stage/layers.js";
import "./stage/scale_bar.js";
import "./stage/toolbar.js";
import "./atlas/view.js";
import "./saving_status.js";
import { followAddress } from "./address.js";
import { byId } from "./base/dom.js";
import { resumeSaving } from "./base/saving.js";
import { findUser } from "./base/sharing.js";
import { state, watch } from "./base/state.js";
import { loadSlides } from "./slide_list.js";

// Every control counts on the list of slides, and the address would undo what one had started.
watch(["slides"], () => {
  for (const part of ["masthead", "search"]) byId(part).inert = !state.slides;
});
resumeSaving();
findUser();
loadSlides().then(followAddress);
