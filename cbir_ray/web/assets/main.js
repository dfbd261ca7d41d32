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
import { followAddress } from "./address.js";
import { loadSlides } from "./slide_list.js";

loadSlides().then(followAddress);
