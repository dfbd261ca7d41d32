// Keeps the view, session and slide in the address. The fragment never reaches a server's log.

import { byId } from "./base/dom.js";
import { state, update, watch } from "./base/state.js";
import { closeSession, openSession } from "./search/session.js";
import { showPlace } from "./stage/stage.js";

const current = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
let restoring = 0;

function write(asNewEntry) {
  if (restoring) return;
  const { view, slide, session } = state;
  const fields = { view: view !== "search" && view, session: session?.id, slide };
  const address = `#${new URLSearchParams(Object.entries(fields).filter(([, value]) => value))}`;
  if (asNewEntry) history.pushState(null, "", address);
  else history.replaceState(null, "", address);
  document.title = [session?.name, "cbir-ray"].filter(Boolean).join(" · ");
}

async function restore() {
  const { view, session, slide } = current();
  restoring++;
  try {
    if (session && session !== state.session?.id) await openSession(session, slide);
    else if (slide) showPlace({ slide });
    if (!session) closeSession();
    update({ view: byId(view)?.matches(".view") ? view : "search" });
  } finally {
    restoring--;
  }
  write(false);
}

let hadSlides = false;

/** Open the library's first slide once there is one. Later, another must not open unasked. */
function openAnySlide() {
  const [first] = state.slides.keys();
  if (first && !hadSlides && !state.slide && !state.session) update({ slide: first });
  hadSlides = Boolean(first);
}

export function followAddress() {
  restore().finally(() => watch(["slides"], openAnySlide));
  addEventListener("popstate", restore);
  // Back returns to the last session, not through every slide that was looked at.
  watch(["view", "session", "slide"], () => write(current().session !== state.session?.id));
}
